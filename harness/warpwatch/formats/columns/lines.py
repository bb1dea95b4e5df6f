"""Turns the lines of a table into results, once each column has its role."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, get_args

from warpwatch.formats import measurements
from warpwatch.formats.columns import statuses
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.model import COPIED, MEASURED, Column, ColumnReading, ImportOptions, Role
from warpwatch.formats.parsing.dates import read_dates
from warpwatch.formats.parsing.delimited import Row, key_of
from warpwatch.formats.parsing.numbers import Numbers, is_blank, is_number
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import Unit, given_unit, known_unit, split_cell, unit_missing
from warpwatch.metrics import THROUGHPUT
from warpwatch.records import FAILURES, Mode, Result

MODES: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}


class Lines:
    """Reads the lines under one header, and remembers which units each column came to have."""

    def __init__(self, source: Source, columns: Sequence[Column], numbers: Numbers, options: ImportOptions) -> None:
        self._source, self._columns, self._numbers, self._options = source, columns, numbers, options
        self._by_role: dict[Role, list[int]] = defaultdict(list)
        for index, column in enumerate(columns):
            self._by_role[column.role].append(index)
        metrics = sorted(
            self._by_role["metric"],
            key=lambda i: (not columns[i].derived, columns[i].derived and columns[i].name != THROUGHPUT.name),
        )
        self._measured = [*self._by_role["value"], *metrics]
        self._units: dict[int, dict[Unit, None]] = defaultdict(dict)
        self._unknown_units: set[int] = set()

    def has(self, role: Role) -> bool:
        return bool(self._by_role[role])

    def cell(self, row: Row, role: Role) -> str:
        return row.cells[self._by_role[role][0]] if self.has(role) else ""

    def case(self, row: Row, base: Result, more: Iterable[tuple[str, str]] = (), *, in_order: bool = False) -> Result:
        """Fill in what the line says of its case and its status. `more` are parameters that no column holds."""
        if self.has("benchmark") and not self.cell(row, "benchmark"):
            raise self._source.error(row.line, "the benchmark is blank. Fill it in, or remove the row.")
        parameters = [
            (self._columns[i].name, self._numbers.parameter(row.cells[i], row.line, self._columns[i].heading))
            for i in self._by_role["parameter"]
            if row.cells[i]
        ]
        case = (measurements.case_of if in_order else measurements.sorted_case)([*parameters, *more])
        roles: tuple[Role, ...] = ("benchmark", "commit", *COPIED)
        stated: dict[str, Any] = {role: cell for role in roles if (cell := self.cell(row, role))}
        stated["case"] = ", ".join(filter(None, [self.cell(row, "case"), case]))
        stated["mode"] = self._choice(row, "mode", MODES, base.mode)
        stated["dirty"] = self._choice(row, "dirty", statuses.TRUTHS, base.dirty)
        return self._with_status(row, replace(base, **stated))

    def dated(self, rows: Sequence[Row]) -> dict[int, dict[str, Any]]:
        """Give the fields that date the results of each line."""
        dates = read_dates(self._source, {row.line: cell for row in rows if (cell := self.cell(row, "date"))})
        return {line: {"recorded": date, "run": date.isoformat()} for line, date in dates.items()}

    def of_table(self, row: Row, case: Result) -> list[Result]:
        """Give a result for each measured column, even a blank one. With no benchmark, each column names its own."""
        return [self._of_column(row, case, index) for index in self._measured]

    def of_tool(self, row: Row, case: Result) -> list[Result]:
        """Give a tool's time, and the other values that the line has. A case that failed has only its status."""
        if case.status != "ok":
            return [case]
        results: list[Result] = []
        for index in self._measured:
            column = self._columns[index]
            value, unit = self._quantity(row, index, must_be_number=True)
            value = measurements.divided(value, unit.divisor)
            about: dict[str, Any] = {"metric": column.name or unit.metric, "unit": unit.name}
            result = replace(case, **about, higher_is_better=unit.higher_is_better, derived=column.derived)
            if column.role == "value":
                results.append(measurements.timed(result, value))
            elif value is not None and math.isfinite(value):
                is_timed = not results or results[0].status == "ok"
                results += [replace(result, value=value)] if not column.derived or (is_timed and value > 0) else []
        return results

    def readings(self) -> tuple[ColumnReading, ...]:
        """Say how each column was read, after the last line."""
        columns = (
            replace(column, otherwise="higher") if index in self._unknown_units else column
            for index, column in enumerate(self._columns)
        )
        return tuple(column.reading(list(self._units[index])) for index, column in enumerate(columns))

    def _with_status(self, row: Row, case: Result) -> Result:
        for index in self._by_role["status"]:
            column, cell = self._columns[index], row.cells[index]
            status = "ok" if column.is_read_by_tool else statuses.status_of(column.heading, cell)
            if status is None:
                flag = column.flag("parameter")
                problem = f"the status {excerpt(cell)} under {excerpt(column.heading)} is none of {statuses.KNOWN}."
                raise self._source.error(row.line, f"{problem} Correct it, or give {flag}.")
            if status == "wrong" or (status != "ok" and case.status not in FAILURES):
                reason = "" if key_of(column.heading) == "status" else f"{column.heading} is {cell}"
                case = replace(case, status=status, reason=case.reason or reason)
        return case

    def _of_column(self, row: Row, case: Result, index: int) -> Result:
        column, cell = self._columns[index], row.cells[index]
        if case.status == "ok" and (failure := statuses.failure_in(cell)):
            case = replace(case, status=failure, reason=case.reason or cell)
        value, unit = self._quantity(row, index, must_be_number=case.status == "ok")
        if value is not None and value < 0 and unit.name == "s":
            # Beside the main value, scripts write -1 for a rival that they did not run.
            if column.role == "value" and case.status == "ok":
                raise self._source.error(
                    row.line, f"the time {excerpt(cell)} is negative. Correct it, or leave it blank."
                )
            value = None
        if case.status == "ok" and (value is None or not math.isfinite(value)):
            case, value = replace(case, status="skipped", reason=case.reason or "no value"), None
        named = self._metric_name(row, column)
        own_metric = named.lower() if named.isupper() or named.istitle() else named
        return replace(
            case,
            benchmark=case.benchmark or column.name or self._source.path.stem,
            metric=own_metric or (column.name if case.benchmark else "") or unit.metric,
            value=None if case.status == "wrong" and unit.name == "s" else measurements.divided(value, unit.divisor),
            unit=unit.name,
            higher_is_better=unit.higher_is_better,
        )

    def _metric_name(self, row: Row, column: Column) -> str:
        return self.cell(row, "metric-name") if column.role == "value" else ""

    def _quantity(self, row: Row, index: int, *, must_be_number: bool) -> tuple[float | None, Unit]:
        column = self._columns[index]
        digits, cell_unit = split_cell(row.cells[index])
        value = self._numbers.read(digits, row.line, column.heading) if must_be_number or is_number(digits) else None
        unit = column.unit if column.overrides else self._unit_in_file(row, column, cell_unit)
        named = self._metric_name(row, column).casefold()
        is_unitless = (named and named != "time" and self.has("unit")) or column.higher_is_better is not None
        if unit is None and self._options.unit and not is_unitless:
            unit = given_unit(self._options.unit)
        if unit is None and value is not None and not is_unitless:
            what = f"{excerpt(digits)} under {excerpt(column.heading)}"
            raise self._source.error(row.line, unit_missing(what, column.flag("ms")))
        stated = column.higher_is_better
        if stated is None:
            stated = self._choice(row, "higher_is_better", statuses.TRUTHS, None)
        if stated is None and value is not None and not (unit and unit.has_direction):
            self._unknown_units.add(index)
        unit = unit or Unit("" if is_unitless else "s")
        unit = unit if stated is None else replace(unit, higher_is_better=stated)
        if value is not None:
            self._units[index][unit] = None
        return value, unit

    def _unit_in_file(self, row: Row, column: Column, cell_unit: Unit | None) -> Unit | None:
        text = "" if column.role == "metric" and (column.unit or cell_unit) else self.cell(row, "unit")
        units = [unit for unit in (cell_unit, self._stated_unit(text), column.unit) if unit]
        if len({(unit.name.casefold(), unit.divisor) for unit in units}) > 1:
            raise self._source.error(row.line, f"{excerpt(column.heading)} is given two different units. Keep one.")
        return units[0] if units else None

    def _stated_unit(self, text: str) -> Unit | None:
        if is_blank(text):
            return None
        if self._options.unit.startswith(f"{text}:"):
            return given_unit(self._options.unit)
        return known_unit(text) or Unit(text, has_direction=False)

    def _choice(self, row: Row, role: Role, choices: dict[str, Any], default: Any) -> Any:
        cell = self.cell(row, role)
        if cell and key_of(cell) not in choices:
            raise self._source.error(
                row.line, f"the {role} {excerpt(cell)} is none of {', '.join(choices)}. Correct it."
            )
        return choices[key_of(cell)] if cell else default


class LinesByHeader:
    """Reads a log whose runs each have their own header. `describe` gives the columns of one."""

    def __init__(
        self,
        source: Source,
        numbers: Numbers,
        options: ImportOptions,
        describe: Callable[[Sequence[str]], list[Column]],
    ) -> None:
        # A flag may name a column of only some of the headers.
        self._options = replace(options, is_one_file=False)
        self._source, self._numbers, self._describe = source, numbers, describe
        self._lines: dict[tuple[str, ...], Lines] = {}

    def under(self, header: Row) -> Lines:
        key = tuple(header.cells)
        if key not in self._lines:
            columns = with_flags(self._describe(key), self._options)
            self._lines[key] = Lines(self._source, columns, self._numbers, self._options)
        return self._lines[key]

    def readings(self) -> tuple[ColumnReading, ...]:
        return tuple(dict.fromkeys(column for lines in self._lines.values() for column in lines.readings()))


def numbers_in(source: Source, delimiter: str, rows: Sequence[Row], columns: Sequence[Column]) -> Numbers:
    """Make the reader of a table's numbers from the cells that hold some."""
    numeric = [i for i, column in enumerate(columns) if column.role in (*MEASURED, "parameter")]
    return Numbers(source, delimiter, (split_cell(row.cells[index])[0] for row in rows for index in numeric))
