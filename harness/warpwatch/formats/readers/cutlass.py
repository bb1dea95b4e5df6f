"""Reads the CUTLASS profiler's CSV, from --output or from the end of its log."""

import re
from dataclasses import replace

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.records import Result, Status

FORMAT = "cutlass"

_STATUSES: dict[str, Status] = {"passed": "ok", "not_verified": "ok", "incorrect": "wrong", "failed": "crashed"}
_STATUSES |= dict.fromkeys(("not_run", "not_supported", "invalid_problem"), "skipped")
_REQUIRED = ("operation", "disposition", "runtime")
_NOT_ARGUMENTS = re.compile(
    r"|problem|provider|operation_?(kind)?|disposition|status|m(in|ax)_cc|bytes|flops(/byte)?|runtime(_\d+)?|gb/s|gflops"
)


def read(source: Source, options: ImportOptions) -> Imported | None:
    header, delimiter = None, ","
    records: list[tuple[Row, Row]] = []
    for number, line in enumerate(source.lines, 1):
        if found := _header(source, number, line):
            header, delimiter = found
        elif header and not line.startswith("#"):
            cells = delimited.split_line(line, delimiter)
            # Anything else is the log of the next run.
            if sum(map(bool, cells)) > 1 and (cells[0].isdigit() or 2 * len(cells) > len(header.cells)):
                records.append((header, delimited.fitted(source, header, Row(number, cells))))
    if header is None:
        return None
    numbers = Numbers(source, delimiter, (cell for _, row in records for cell in row.cells))
    rows = [result for names, row in records for result in _results(source, names, row, numbers)]
    return measurements.as_one_run(FORMAT, rows)


def _header(source: Source, number: int, line: str) -> tuple[Row, str] | None:
    if "disposition" not in line.lower():
        return None
    delimiter, cells = next(delimited.splits(line.lstrip("\ufeff")))
    keys = [delimited.key_of(cell) for cell in cells]
    if "operation" not in keys or "disposition" not in keys:
        return None
    if "runtime" not in keys:
        raise source.error(number, "the CUTLASS header has no Runtime column. Import the profiler's own CSV.")
    delimited.refuse_repeated(source, Row(number, cells), [key for key in keys if key in _REQUIRED])
    # In the profiler's spelling only operands start with a capital, and `c` is one unless there are filters.
    operands = ("activation", "filter", "output") if "filter" in keys else ("a", "b", "c", "d", "e")
    return Row(number, [key.capitalize() if key in operands else key for key in keys]), delimiter


def _results(source: Source, header: Row, row: Row, numbers: Numbers) -> list[Result]:
    keys = [delimited.key_of(heading) for heading in header.cells]
    cells = dict(zip(keys, row.cells, strict=True))
    arguments = [
        (heading, numbers.parameter(cell, row.line, heading))
        for key, heading, cell in zip(keys, header.cells, row.cells, strict=True)
        if cell and not _NOT_ARGUMENTS.fullmatch(key) and not delimited.is_remark(key)
    ]
    if cells.get("provider", "").upper() not in ("", "CUTLASS"):
        arguments.append(("provider", cells["provider"]))
    if not cells["operation"]:
        raise source.error(row.line, "the operation is blank. Fill it in, or remove the row.")
    disposition = delimited.key_of(cells["disposition"])
    if disposition not in _STATUSES:
        known = ", ".join(_STATUSES)
        raise source.error(row.line, f"the disposition {excerpt(cells['disposition'])} is none of {known}. Correct it.")
    base = measurements.time_row(
        FORMAT, timer="cutlass-profiler", benchmark=cells["operation"], case=measurements.sorted_case(arguments)
    )
    status, outcome = _STATUSES[disposition], cells.get("status") or "success"
    if status == "ok" and outcome.lower() != "success":
        status = "crashed"
    if status != "ok":
        reason = disposition.replace("_", " ") + ("" if outcome.lower() == "success" else f": {outcome}")
        return [replace(base, status=status, reason=reason)]
    milliseconds, gflops, gibibytes = (
        numbers.read(cells.get(key, ""), row.line, key) for key in ("runtime", "gflops", "gb/s")
    )
    # The column that the profiler heads GB/s holds GiB/s.
    return measurements.with_rates(
        measurements.timed(base, measurements.divided(milliseconds, 1e3)),
        tflops=measurements.divided(gflops, 1e3),
        gbytes=measurements.divided(gibibytes, 1e9 / 2**30),
    )


READER = Reader(title="CUTLASS's CSV", precedence=60, read_text=read)
