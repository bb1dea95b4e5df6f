"""Recognises units in headings, cells and options, and converts times to seconds."""

import re
from dataclasses import dataclass, field, replace

from warpwatch.errors import UsageError
from warpwatch.formats.parsing.numbers import is_number
from warpwatch.formats.parsing.source import excerpt
from warpwatch.metrics import is_rate

_PER_SECOND = {
    name: count
    for count, names in {
        1e12: "ps picosecond picoseconds",
        1e9: "ns nsec nsecond nanosecond nanoseconds",
        1e6: "us μs usec usecs usecond microsecond microseconds",
        1e3: "ms msec msecs msecond millis millisecond milliseconds",
        1.0: "s sec secs second seconds",
        1 / 60: "minute minutes min",
        1 / 3600: "hour hours h",
    }.items()
    for name in names.split()
}
_SIZE = re.compile(r"[kmgt]i?b|[kmgt]?bytes?")
_AMOUNT = re.compile(
    rf"{_SIZE.pattern}|b/op|allocs/op|cycles|instructions|count|joules?|watts?|[mun]?s ?/ ?[\w-]{{1,40}}"
)
# Too short to mean a unit inside a column's name: `time_min` is a minimum, and `pad_h` a height.
_ALSO_WORDS = ("min", "h", "count")
_WITH_UNIT = re.compile(r"(.{0,60}\d)\s?([^\W\d_][^\d\s]{0,20})")
# A heading cannot always hold a slash, so it spells GB/s as gb_per_s, gb_s or gbs, and ms/iter as ms_per_iter.
_SPELLED_RATE = re.compile(
    r"(?:(.{0,200}?)[ _])??(?:([^\W_]{1,40})[ _]per[ _](s|sec|second|ms|us)"
    r"|([kmgt]i?b|[kmgt]?(?:bytes|flops?|elems?)|tok|tokens|items|img|images|samples)[ _](s|sec)|([kmgt]i?b)(s))",
    re.IGNORECASE,
)
_TIME_FOR_EACH = re.compile(r"(?:(.{0,200}?)[ _])??([mun]s|sec|seconds)[ _]per[ _][^\W_]{1,40}", re.IGNORECASE)
_JOINED = re.compile(
    r"(.{0,200}?[a-z])(Ms|Us|Ns|Sec|Seconds|MB|KB|GB|Bytes|GBps|[GT]FLOPS|[GT]flops)|(.{2,200}?) ?/ ?([mun]s)"
)


@dataclass(frozen=True)
class Unit:
    name: str  # as it is stored
    divisor: float = 1.0
    higher_is_better: bool = False
    spelling: str = ""  # in the file, where that is not the name
    has_direction: bool = field(default=True, compare=False)  # or else lower is only assumed to be better

    @property
    def metric(self) -> str:
        # A rate is `value` here and not `throughput`: with no time beside it, it is the measurement itself.
        return "time" if self.name == "s" else "value"


def known_unit(text: str) -> Unit | None:
    text = text.strip()
    folded = text.casefold()
    if folded in _PER_SECOND:
        return Unit("s", _PER_SECOND[folded], spelling=text)
    if _AMOUNT.fullmatch(folded):
        return Unit(text)
    return Unit(text, higher_is_better=True) if is_rate(text) else None


def given_unit(text: str) -> Unit:
    """Read the --unit option. An unknown unit is refused, because a typing slip could reverse which way is better."""
    name, _, direction = text.rpartition(":")
    if name and direction in ("higher", "lower"):
        unit = known_unit(name) or Unit(name)
        return replace(unit, higher_is_better=direction == "higher")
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
    if rate := _SPELLED_RATE.fullmatch(heading):
        amount, period = filter(None, rate.groups()[1:])
        return rate[1] or "", Unit(f"{amount}/{period}", higher_is_better=True)
    if each := _TIME_FOR_EACH.fullmatch(heading):
        return each[1] or "", known_unit(each[2])
    if (joined := _JOINED.fullmatch(heading)) and (joined[1] or re.search("(?i)time|latency|duration", heading)):
        return joined[1] or joined[3], known_unit(joined[2] or joined[4])
    match = re.fullmatch(r"(.{0,200}?)(?:[ _]in)?[ _]([^ _]+)", heading)
    for label, word in (match.groups() if match else ("", ""), ("", heading)):
        if len(word) + len(label) > 1 and word.casefold() not in _ALSO_WORDS and (unit := known_unit(word)):
            return label, unit
    return heading, None


def split_cell(cell: str) -> tuple[str, Unit | None]:
    """Split a cell such as `12.5 ms` or `12.5 ± 0.1 ms` into its number and its unit."""
    match = _WITH_UNIT.fullmatch(cell)
    unit = known_unit(match[2]) if match else None
    number, _, spread = (match[1] if match and unit else cell).partition("±")
    if spread and (inner := split_cell(number.strip()))[1]:
        return inner
    return (number.strip(), unit) if (unit or spread) and is_number(number.strip()) else (cell, None)


def is_size(unit: Unit) -> bool:
    return bool(_SIZE.fullmatch(unit.name.casefold()))


def unit_missing(what: str, flag: str = "") -> str:
    """`flag` gives the unit to this column alone."""
    alone = f", or for this column alone as in {flag}" if flag else ""
    return f"{what} has no unit, and none is guessed. Give it with --unit, as in --unit ms or --unit GB/s{alone}."
