"""Reads the logs of rocblas-bench and hipblaslt-bench, with a line of names and a line of values for each problem."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from warpwatch.formats import measurements
from warpwatch.formats.columns.lines import Lines, LinesByHeader
from warpwatch.formats.columns.rates import bandwidth_column, gigaflops_column
from warpwatch.formats.model import Column, Imported, ImportOptions, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source
from warpwatch.formats.parsing.units import Unit, known_unit
from warpwatch.records import Result

FORMAT = "rocblas-hipblaslt"

_TIME_HEADING = re.compile(r'(?:^|[,;\t])[ "]{0,9}(?:(?:roc|hip)blas(?:lt)?-)?us[ "]{0,9}(?:[,;\t]|$)', re.IGNORECASE)
_NOT_ARGUMENTS = re.compile(
    r"|((roc|hip)blas(lt)?|cpu|sou?lution|kernel)(_.*)?|(.*_)?us|.*freq.*|.*mclk|.*efficiency"
    r"|(abs|rel)error.*|gcnarchname|cus"
)
_TELLING = re.compile(r"(roc|hip)blas(lt)?_.*|transa|incx|lda|uplo")
_SOLUTION = re.compile(r"^\[(\d{1,9})\]:? ?")
_DEVICE = re.compile(r'"?Device ID (\d{1,4}) : (.*)')
_COMMAND = re.compile(r"blas(?:lt)?-bench\b")
_SPELLINGS = {name.lower(): name for name in ("transA", "transB", "scaleA", "scaleB", "scaleC", "scaleD", "amaxD")}
_VERDICTS = ("atol", "rtol", "verify")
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
    lines = LinesByHeader(source, numbers, options, _columns)
    rows = [row for record in records for row in _results(record, lines.under(record.header), numbers, devices)]
    return measurements.as_one_run(FORMAT, rows, columns=lines.readings())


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


def _tool(keys: Sequence[str]) -> str:
    return "hipblaslt" if any(key.startswith("hipblaslt") or key == "grouped_gemm" for key in keys) else "rocblas"


def _columns(headings: Sequence[str]) -> list[Column]:
    keys = list(map(delimited.key_of, headings))
    tool, columns = _tool(keys), []
    for heading, key in zip(headings, keys, strict=True):
        bare = re.sub(r"^(roc|hip)(blas|sparse)(lt)?_", "", key)
        if bare == "us":
            column = Column(heading, "value", unit=known_unit("us"))
        elif bare == "gflops":
            column = gigaflops_column(heading)
        elif bare == "gb/s":
            # hipblaslt-bench divides its bytes by 1024 cubed, and rocblas-bench by 1e9.
            column = bandwidth_column(heading, "GiB/s" if tool == "hipblaslt" else "GB/s")
        elif key.startswith("norm_error"):
            column = Column(heading, "metric", name=key, unit=Unit(""))
        elif key in _VERDICTS:
            column = Column(heading, "status", is_read_by_tool=True)
        elif key == "function":
            column = Column(heading, "benchmark")
        elif _NOT_ARGUMENTS.fullmatch(key) or delimited.is_remark(key):
            column = Column(heading, "ignore")
        else:
            name = key.upper() if key in _SIZES and tool == "rocblas" else _SPELLINGS.get(key, key)
            column = Column(heading, "parameter", name=name)
        columns.append(column)
    return columns


def _results(record: _Record, lines: Lines, numbers: Numbers, devices: dict[str, str]) -> list[Result]:
    keys = [delimited.key_of(heading) for heading in record.header.cells]
    cells = dict(zip(keys, record.row.cells, strict=True))
    tool = _tool(keys)
    described = devices.get(_option(record.command, "--device") or "0", cells.get("gcnarchname", "")).strip(' ",;\t')
    arch = re.search(r"gfx[0-9a-f]+", described)
    base = measurements.time_row(
        FORMAT,
        cell=measurements.gpu_cell(arch[0] if arch else ""),
        device=(described[: arch.start()].strip() or arch[0]) if arch else described,
        timer=f"{tool}-bench",
        benchmark=_option(record.command, "-f|--function") or f"{tool}-bench",
    )
    errors = [numbers.read(cells[key], record.row.line, key) for key in keys if key.startswith("norm_error")]
    if lines.has("status") and any(cells.get(key, "").lower().startswith("fail") for key in _VERDICTS):
        base = replace(base, status="wrong", reason="it failed the tool's own verification")
    elif any(error is not None and not math.isfinite(error) for error in errors):
        base = replace(base, status="wrong", reason="the error against the CPU is not finite")
    solution = [("solution", str(record.solution))] if record.solution else []
    return lines.of_tool(record.row, lines.case(record.row, base, solution))


def _option(command: str, names: str) -> str:
    match = re.search(rf"\s(?:{names})[ =](\w+)", command)
    return match[1] if match else ""


READER = Reader(title="the output of rocblas-bench and hipblaslt-bench", precedence=70, read_text=read)
