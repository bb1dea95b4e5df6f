"""Reads the timings that a program prints in words of its own, by a regular expression."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from warpwatch.errors import UsageError
from warpwatch.formats.measurements import case_of, time_row, timed, with_samples
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import Unit, given_unit, known_unit, split_cell
from warpwatch.records import Result

_SOURCE = "program"
_LONGEST_LINE = 2000  # a careless expression takes very long over a longer one
_ROLES = ("name", "value", "unit")
_NUMBER_BEFORE, _NUMBER_AFTER = re.compile(r"\d(\.|[eE][-+]?)?$"), re.compile(r"(\.|[eE][-+]?)?\d")
_UNITS = 'Use a time (s, ms, us, ns) or a rate (GB/s, TFLOPS), or set "unit" as in "points:higher" or "points:lower".'


@dataclass(frozen=True)
class _Reading:
    line: int
    number: str
    unit: Unit
    groups: Mapping[str, str]


def read_printed(source: Source, pattern: str, unit: str = "") -> list[Result]:
    """Gives a result for each case that the pattern finds. A case that is printed again has several samples."""
    readings = list(_readings(source, re.compile(pattern), unit_of_setting(unit)))
    if not readings:
        last = next(line.strip() for line in reversed(source.lines) if line.strip() or not source.plain_text.strip())
        raise UsageError(
            f"{source.path} has no line in which the pattern finds a value. Its last line is {excerpt(last)}"
        )
    numbers = Numbers(source, ",", (reading.number for reading in readings))
    rows: dict[tuple[str, str], list[Result]] = {}
    for reading in readings:
        row = _row(reading, numbers.read(reading.number, reading.line, "value"))
        earlier = rows.setdefault((row.benchmark, row.case), [])
        if earlier and earlier[0].unit != row.unit:
            problem = f"{excerpt(row.benchmark)} comes in {earlier[0].unit} and in {row.unit}"
            raise source.error(reading.line, f"{problem}. Match one of them, or give each a name of its own.")
        earlier.append(row)
    return with_samples(row for same in rows.values() for row in same)


def unit_of_setting(text: str) -> Unit | None:
    try:
        return given_unit(text) if text else None
    except UsageError:
        raise UsageError(f"{excerpt(text)} is not a known unit. {_UNITS}") from None


def _readings(source: Source, pattern: re.Pattern[str], given: Unit | None) -> Iterator[_Reading]:
    value = "value" if "value" in pattern.groupindex else 1
    heading: dict[str, str] = {}
    for number, line in enumerate(source.lines, 1):
        for match in pattern.finditer(line.rstrip()) if len(line) <= _LONGEST_LINE else ():
            found = {name: " ".join(text.split()) for name, text in match.groupdict().items() if text is not None}
            if match[value] is None:
                heading |= found
                continue
            if _is_part_of_a_number(match, value):
                problem = f"the pattern takes {excerpt(match[value])} out of a longer number in {excerpt(line.strip())}"
                raise source.error(number, rf"{problem}. Write the value as (?P<value>\S+).")
            known = heading | found
            groups = {name: known[name] for name in pattern.groupindex if known.get(name)}
            digits, own = split_cell(match[value].strip())
            if not is_number(digits) and not is_blank(digits):
                raise source.error(number, f"the value {excerpt(digits)} is not a number. Narrow the pattern.")
            yield _Reading(number, digits, own or _unit(source, number, groups.get("unit", ""), given), groups)


def _is_part_of_a_number(match: re.Match[str], group: str | int) -> bool:
    """A comma between digits is taken to separate two fields only where the pattern itself has matched it."""
    start, end = match.span(group)
    before, after = match.string[:start], match.string[end:]
    if match[group][:1].isdigit() and (
        _NUMBER_BEFORE.search(before[-3:]) or (start == match.start() and re.search(r"\d,$", before))
    ):
        return True
    goes_on = end == match.end() and "." not in match[group] and re.match(r",\d", after)
    return match[group][-1:].isdigit() and bool(_NUMBER_AFTER.match(after) or goes_on)


def _unit(source: Source, line: int, printed: str, given: Unit | None) -> Unit:
    if given and printed in ("", given.name):
        return given
    if unit := known_unit(printed):
        return unit
    if printed:
        raise source.error(line, f"{excerpt(printed)} is not a known unit. {_UNITS}")
    raise source.error(line, 'the value has no unit. Add the group (?P<unit>...) to the pattern, or set "unit".')


def _row(reading: _Reading, value: float | None) -> Result:
    unit, groups = reading.unit, reading.groups
    case = case_of((name, text) for name, text in groups.items() if name not in _ROLES)
    about = {"metric": unit.metric, "unit": unit.name, "higher_is_better": unit.higher_is_better}
    row = time_row(_SOURCE, benchmark=groups.get("name", unit.metric), case=case, **about)
    if unit.name != "s" and value is not None and math.isfinite(value):
        return replace(row, value=value)
    return timed(row, value and value / unit.divisor)
