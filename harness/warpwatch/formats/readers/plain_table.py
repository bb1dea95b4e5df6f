"""Reads a table that a person or a script made, with a name, a value and a unit in each row."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, get_args

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.dates import read_dates
from warpwatch.formats.parsing.delimited import Row, key_of
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import Unit, given_unit, known_unit, split_heading, unit_missing
from warpwatch.records import Commit, Mode, Result, Status

FORMAT = "table"

_COPIED = ("cell", "device", "timer", "reason", "host", "compiler", "image", "driver", "benchmark_version")
# For each role, its headings in order of preference.
_ROLES = {
    "benchmark": ("benchmark", "benchmark_name", "series", "name", "test", "kernel", "operation", "op"),
    "commit": ("commit", "commit_hash", "commit_id", "commit_sha", "revision", "rev", "sha", "hash", "position"),
    "date": ("date", "commit_date", "recorded", "timestamp", "datetime"),
    "case": ("case", "params", "parameters"),
    "unit": ("unit", "units", "time_unit"),
    **{name: (name,) for name in ("metric", "status", "mode", "higher_is_better", "dirty", *_COPIED)},
    "device": ("device", "gpu"),
}
_VALUES = ("value", "time", "real_time", "median", "mean", "duration", "runtime", "latency", "elapsed", "result", "")
_IGNORED = re.compile(
    r"(.*_)?(min|max|std|stddev|stdev)|unnamed.*|iterations|samples|run|repeat"
    r"|repetition|trial|index|id|#|author|branch|subject|message|detail|source|seed|label|"
)
_STATUSES: dict[str, Status] = {
    **{key_of(status): status for status in get_args(Status)},
    **dict.fromkeys(("", "pass", "passed", "success"), "ok"),
    **dict.fromkeys(("fail", "failed", "error"), "crashed"),
    "incorrect": "wrong",
    "skip": "skipped",
}
_MODES: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}
_TRUTHS = {**dict.fromkeys(("true", "yes", "1"), True), **dict.fromkeys(("false", "no", "0"), False)}
_WITH_UNIT = re.compile(r"(.{0,60}\d)\s?([^\W\d_][^\d\s]{0,20})")


@dataclass(frozen=True)
class _Layout:
    roles: dict[str, int]
    values: dict[int, tuple[str, Unit | None]]  # with each column's label, which the main one lacks
    parameters: list[int]
    ignored: list[int]


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.find_header(source, lambda cells, _: _layout(cells) is not None)
    layout = _layout(found[1].cells) if found else None
    if found is None or layout is None:
        return None
    delimiter, header = found
    delimited.refuse_repeated(source, header, [key_of(cell) for cell in header.cells])
    table = delimited.read_table(source, delimiter, header, least=max(layout.values) + 1)
    numeric = (_split_cell(row.cells[i])[0] for row in table.rows for i in (*layout.values, *layout.parameters))
    reader = _RowReader(source, header, layout, Numbers(source, delimiter, numeric), options)
    dates = read_dates(source, {row.line: cell for row in table.rows if (cell := reader.cell(row, "date"))})
    rows = []
    commits: dict[str, Commit] = {}
    for row in table.rows:
        results = reader.results(row)
        if date := dates.get(row.line):
            results = [replace(result, recorded=date, run=date.isoformat()) for result in results]
            if commit := results[0].commit:
                commits.setdefault(commit, Commit(commit=commit, date=date))
        rows += results
    notes = [
        f"{what}: {names}."
        for what, columns in (("Read as parameters", layout.parameters), ("Columns left out", layout.ignored))
        if (names := ", ".join(filter(None, (header.cells[index] for index in columns))))
    ]
    return Imported(format=FORMAT, rows=tuple(rows), commits=tuple(commits.values()), notes=tuple(notes))


def _layout(headings: list[str]) -> _Layout | None:
    keys = [key_of(heading) for heading in headings]
    roles = {}
    for role, names in _ROLES.items():
        if name := next((name for name in names if name in keys), None):
            roles[role] = keys.index(name)
    if not {"benchmark", "commit"} & roles.keys():
        return None
    others = {i: split_heading(heading) for i, heading in enumerate(headings) if i not in roles.values()}
    ignored = [i for i, (label, unit) in others.items() if (label or not unit) and _is_ignored(key_of(label))]
    labels = {i: key_of(label) for i, (label, _) in others.items() if i not in ignored}
    ranked = sorted((_VALUES.index(label), i) for i, label in labels.items() if label in _VALUES)
    values = {i: ("", others[i][1]) for _, i in ranked[:1]}
    for i, label in labels.items():
        if others[i][1] and i not in values:
            values[i] = (others[i][0] or keys[i], others[i][1])
        elif label in _VALUES and i not in values:
            ignored.append(i)
    parameters = [i for i in labels if i not in values and i not in ignored]
    return _Layout(roles, values, parameters, ignored) if values else None


def _is_ignored(key: str) -> bool:
    return bool(_IGNORED.fullmatch(key)) or delimited.is_remark(key)


def _split_cell(cell: str) -> tuple[str, Unit | None]:
    """Split a cell such as `12.5 ms` into its number and its unit."""
    match = _WITH_UNIT.fullmatch(cell)
    unit = known_unit(match[2]) if match and is_number(match[1]) else None
    return (match[1], unit) if match and unit else (cell, None)


@dataclass(frozen=True)
class _RowReader:
    source: Source
    header: Row
    layout: _Layout
    numbers: Numbers
    options: ImportOptions

    def cell(self, row: Row, role: str) -> str:
        return row.cells[self.layout.roles[role]] if role in self.layout.roles else ""

    def results(self, row: Row) -> list[Result]:
        for role in ("benchmark", "commit"):
            if role in self.layout.roles and not self.cell(row, role) and not (role == "commit" and self._no_history):
                raise self.source.error(row.line, f"the {role} is blank. Fill it in, or remove the row.")
        headings = self.header.cells
        parameters = [
            (key_of(headings[i]), self.numbers.parameter(row.cells[i], row.line, headings[i]))
            for i in self.layout.parameters
            if row.cells[i]
        ]
        copied: dict[str, Any] = {name: self.cell(row, name) for name in _COPIED}
        cell = copied.pop("cell") or "host"
        usual_mode = "host" if cell == "host" else "emulated" if cell.startswith("emu/") else "device"
        base = Result(
            commit=self.cell(row, "commit"),
            cell=cell,
            mode=self._choice(row, "mode", _MODES, usual_mode),
            benchmark=self.cell(row, "benchmark"),
            case=", ".join(filter(None, [self.cell(row, "case"), measurements.sorted_case(parameters)])),
            metric="",
            status=self._choice(row, "status", _STATUSES, "ok"),
            dirty=self._choice(row, "dirty", _TRUTHS, False),
            source=FORMAT,
            **copied,
        )
        return [self._measured(row, base, index) for index in self.layout.values]

    @property
    def _no_history(self) -> bool:
        """A commit may be blank only if --commit is given or the table has an export's columns."""
        return bool(self.options.commit) or "mode" in self.layout.roles

    def _measured(self, row: Row, base: Result, index: int) -> Result:
        label, heading_unit = self.layout.values[index]
        heading = self.header.cells[index]
        digits, cell_unit = _split_cell(row.cells[index])
        value = self.numbers.read(digits, row.line, heading) if base.status == "ok" or is_number(digits) else None
        stated = "" if label and heading_unit else self.cell(row, "unit")
        units = [unit for unit in (cell_unit, self._stated_unit(stated), heading_unit) if unit]
        if len({(unit.name.casefold(), unit.divisor) for unit in units}) > 1:
            raise self.source.error(row.line, f"{excerpt(heading)} is given two different units. Keep one.")
        named = "" if label else self.cell(row, "metric")
        unitless = named and "unit" in self.layout.roles and named.casefold() != "time"
        if not units and self.options.unit and not unitless:
            units = [given_unit(self.options.unit)]
        if not units and value is not None and not unitless:
            raise self.source.error(row.line, unit_missing(f"{excerpt(digits)} under {excerpt(heading)}"))
        unit = units[0] if units else Unit("" if unitless else "s")
        if value is not None and value < 0 and unit.name == "s":
            raise self.source.error(row.line, f"the time {excerpt(digits)} is negative. Correct it, or leave it blank.")
        if base.status == "ok" and (value is None or not math.isfinite(value)):
            base, value = replace(base, status="skipped", reason=base.reason or "no value"), None
        own_metric = named.lower() if named.isupper() or named.istitle() else named
        by_label = key_of(label) if base.benchmark and len(self.layout.values) > 1 else ""
        return replace(
            base,
            benchmark=base.benchmark or label or self.source.path.stem,
            metric=own_metric or by_label or unit.metric,
            value=None if base.status == "wrong" and unit.name == "s" else measurements.divided(value, unit.divisor),
            unit=unit.name,
            higher_is_better=self._choice(row, "higher_is_better", _TRUTHS, unit.higher_is_better),
        )

    def _stated_unit(self, text: str) -> Unit | None:
        if is_blank(text):
            return None
        if self.options.unit.startswith(f"{text}:"):
            return given_unit(self.options.unit)
        return known_unit(text) or Unit(text)

    def _choice(self, row: Row, role: str, choices: dict[str, Any], default: Any) -> Any:
        cell = self.cell(row, role)
        if cell and key_of(cell) not in choices:
            known = ", ".join(filter(None, choices))
            raise self.source.error(row.line, f"the {role} {excerpt(cell)} is none of {known}. Correct it.")
        return choices[key_of(cell)] if cell else default


READER = Reader(title="a table with the columns benchmark, value and unit", precedence=90, read_text=read)
