"""Recognises units in headings, cells and options, and converts times to seconds."""

import re
from dataclasses import dataclass

from warpwatch.errors import UsageError
from warpwatch.formats.parsing.source import excerpt
from warpwatch.metrics import is_rate

_PER_SECOND = {
    name: count
    for count, names in {
        1e12: "ps picosecond picoseconds",
        1e9: "ns nsec nanosecond nanoseconds",
        1e6: "us μs usec usecs microsecond microseconds",
        1e3: "ms msec msecs millisecond milliseconds",
        1.0: "s sec secs second seconds",
        1 / 60: "minute minutes min",
        1 / 3600: "hour hours h",
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(r"[kmgt]i?b|bytes?|cycles|instructions|count|joules?|watts?|[mun]?s ?/ ?[\w-]{1,40}")
# Too short to mean a unit inside a column's name: `time_min` is a minimum, and `pad_h` a height.
_ALSO_WORDS = ("min", "h", "count")


@dataclass(frozen=True)
class Unit:
    name: str  # as it is stored
    divisor: float = 1.0
    higher_is_better: bool = False

    @property
    def metric(self) -> str:
        # A rate is `value` here and not `throughput`: with no time beside it, it is the measurement itself.
        return "time" if self.name == "s" else "value"


def known_unit(text: str) -> Unit | None:
    text = text.strip()
    folded = text.casefold()
    if folded in _PER_SECOND:
        return Unit("s", _PER_SECOND[folded])
    if _AMOUNT.fullmatch(folded):
        return Unit(text)
    return Unit(text, higher_is_better=True) if is_rate(text) else None


def given_unit(text: str) -> Unit:
    """Read the --unit option. An unknown unit is refused, because a typing slip could reverse which way is better."""
    name, _, direction = text.rpartition(":")
    if name and direction in ("higher", "lower"):
        unit = known_unit(name) or Unit(name)
        return Unit(unit.name, unit.divisor, direction == "higher")
    known = known_unit(text)
    if known is None:
        raise UsageError(
            f"--unit {excerpt(text)} is not a known unit. Give a time (s, ms, us, ns) or a rate (GB/s, TFLOPS), "
            "or say which way is better, as in --unit points:higher or --unit points:lower."
        )
    return known


def split_heading(heading: str) -> tuple[str, Unit | None]:
    """Split a heading such as `Torch (GB/s)`, `time_ms` or `Triton (Runtime (ms))` into its label and its unit."""
    heading = heading.strip()
    if heading.endswith((")", "]")):
        depth = 0
        for index in range(len(heading) - 1, -1, -1):
            depth += (heading[index] in ")]") - (heading[index] in "([")
            if depth == 0:
                inner = heading[index + 1 : -1]
                words = [word for word in re.split(r"[\s()\[\],]+", inner) if word.casefold() not in _ALSO_WORDS]
                for word in (inner, *reversed(words)):
                    if unit := known_unit(word):
                        return heading[:index].strip(), unit
                break
        return heading, None
    match = re.fullmatch(r"(.{0,200}?)(?:[ _]in)?[ _]([^ _]+)", heading)
    for label, word in (match.groups() if match else ("", ""), ("", heading)):
        if len(word) + len(label) > 1 and word.casefold() not in _ALSO_WORDS and (unit := known_unit(word)):
            return label, unit
    return heading, None


def unit_missing(what: str) -> str:
    return f"{what} has no unit, and none is guessed. Give it with --unit, as in --unit ms or --unit GB/s."
