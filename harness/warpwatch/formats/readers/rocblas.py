"""Reads the logs of rocblas-bench and hipblaslt-bench, with a line of names and a line of values for each problem."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source
from warpwatch.records import Result

FORMAT = "rocblas-hipblaslt"

_TIME_HEADING = re.compile(r'(?:^|[,;\t])[ "]{0,9}(?:(?:roc|hip)blas(?:lt)?-)?us[ "]{0,9}(?:[,;\t]|$)', re.IGNORECASE)
_NOT_ARGUMENTS = re.compile(
    r"|function|((roc|hip)blas(lt)?|cpu|norm_error|sou?lution|kernel)(_.*)?|(.*_)?us|.*freq.*|.*mclk|.*efficiency"
    r"|[ar]tol|(abs|rel)error.*|verify|gcnarchname|cus"
)
_TELLING = re.compile(r"(roc|hip)blas(lt)?_.*|transa|incx|lda|uplo")
_SOLUTION = re.compile(r"^\[(\d{1,9})\]:? ?")
_DEVICE = re.compile(r'"?Device ID (\d{1,4}) : (.*)')
_COMMAND = re.compile(r"blas(?:lt)?-bench\b")
_SPELLINGS = {name.lower(): name for name in ("transA", "transB", "scaleA", "scaleB", "scaleC", "scaleD", "amaxD")}
_SIZES = ("m", "n", "k", "kl", "ku")


@dataclass(frozen=True)
class _Record:
    header: Row
    row: Row
    delimiter: str
    solution: int
    command: str


def read(source: Source, options: ImportOptions) -> Imported | None:
    if not any(_header(number, line) for number, line in enumerate(source.lines, 1)):
        return None
    records = list(_records(source))
    cells = (cell for record in records for cell in record.row.cells)
    numbers = Numbers(source, records[0].delimiter if records else ",", cells)
    devices = {match[1]: match[2] for line in source.lines if (match := _DEVICE.match(line))}
    rows = [row for record in records for row in _results(record, numbers, devices)]
    return measurements.as_one_run(FORMAT, rows)


def _header(number: int, line: str) -> tuple[Row, str, int] | None:
    if not _TIME_HEADING.search(line):
        return None
    delimiter, cells = next(delimited.splits(line))
    solution = _SOLUTION.match(cells[0]) if cells else None
    if solution:
        cells[0] = cells[0][solution.end() :]
    if not any(_TELLING.fullmatch(delimited.key_of(cell)) for cell in cells):
        return None
    return Row(number, cells), delimiter, int(solution[1]) if solution else 0


def _records(source: Source) -> Iterator[_Record]:
    current: tuple[Row, str, int] | None = None
    awaited = winner_next = winner = False
    command = ""
    for number, line in enumerate(source.lines, 1):
        if found := _header(number, line):
            if awaited and current:
                break
            current, awaited, winner, winner_next = found, True, winner_next, False
        elif _COMMAND.search(line):
            command = line
        elif line.lstrip('" ').startswith("Winner"):
            winner_next = True  # a repeat of the best solution
        elif current and not line.lstrip('" ').startswith(("--", "#", "Device ID", "with ", "maxGridDimX")):
            header, delimiter, solution = current
            cells = _cells(line, delimiter)
            if 2 * sum(map(bool, cells)) > len(header.cells) and not re.match(r"\w+ (info|warning|error)", cells[0]):
                row = delimited.fitted(source, header, Row(number, cells))
                awaited = False
                if not winner:
                    yield _Record(header, row, delimiter, solution, command)
    if awaited and current:
        raise source.error(current[0].line, "no full line of values follows these names. Remove them, or run it again.")


def _cells(line: str, delimiter: str) -> list[str]:
    # A complex number is (1,0) in older releases and (1: 0) in newer ones.
    return delimited.split_line(re.sub(r"\(([-+.\de]{1,30}), ?([-+.\de]{1,30})\)", r"(\1: \2)", line), delimiter)


def _results(record: _Record, numbers: Numbers, devices: dict[str, str]) -> list[Result]:
    line = record.row.line
    keys = [delimited.key_of(heading) for heading in record.header.cells]
    cells = dict(zip(keys, record.row.cells, strict=True))
    tool = "hipblaslt" if any(key.startswith("hipblaslt") or key == "grouped_gemm" for key in keys) else "rocblas"

    def measured(name: str) -> float | None:
        key = next((key for key in keys if re.fullmatch(rf"((roc|hip)blas(lt)?_)?{name}", key)), None)
        return numbers.read(cells[key], line, key) if key else None

    parameters = [
        (key.upper() if key in _SIZES and tool == "rocblas" else _SPELLINGS.get(key, key), cells[key])
        for key in keys
        if not _NOT_ARGUMENTS.fullmatch(key) and not delimited.is_remark(key)
    ]
    parameters = [(name, numbers.parameter(cell, line, name)) for name, cell in parameters]
    if record.solution:
        parameters.append(("solution", str(record.solution)))
    described = devices.get(_option(record.command, "--device") or "0", cells.get("gcnarchname", "")).strip(' ",;\t')
    arch = re.search(r"gfx[0-9a-f]+", described)
    base = measurements.time_row(
        FORMAT,
        cell=measurements.gpu_cell(arch[0] if arch else ""),
        device=(described[: arch.start()].strip() or arch[0]) if arch else described,
        timer=f"{tool}-bench",
        benchmark=cells.get("function") or _option(record.command, "-f|--function") or f"{tool}-bench",
        case=measurements.sorted_case(parameters),
    )
    errors = {key: numbers.read(cells[key], line, key) for key in keys if key.startswith("norm_error")}
    if any(cells.get(key, "").lower().startswith("fail") for key in ("atol", "rtol", "verify")):
        return [replace(base, status="wrong", reason="it failed the tool's own verification")]
    if any(error is not None and not math.isfinite(error) for error in errors.values()):
        return [replace(base, status="wrong", reason="the error against the CPU is not finite")]
    row = measurements.timed(base, measurements.divided(measured("us"), 1e6))
    rows = measurements.with_rates(row, tflops=measurements.divided(measured("gflops"), 1e3), gbytes=measured("gb/s"))
    return rows + [replace(base, metric=key, value=one, unit="") for key, one in errors.items() if one is not None]


def _option(command: str, names: str) -> str:
    match = re.search(rf"\s(?:{names})[ =](\w+)", command)
    return match[1] if match else ""


READER = Reader(title="the output of rocblas-bench and hipblaslt-bench", precedence=70, read_text=read)
