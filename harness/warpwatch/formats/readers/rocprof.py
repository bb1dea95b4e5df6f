"""Reads the statistics of rocprof and rocprofv3, and the kernel traces of those and of rocprofv2."""

import re
from dataclasses import replace

from warpwatch.formats import measurements
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.columns.lines import Lines, numbers_in
from warpwatch.formats.model import Column, Imported, ImportOptions, ProfiledLaunch, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row, Table, key_of
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source, UnknownFormatError
from warpwatch.formats.parsing.units import known_unit
from warpwatch.records import Result

FORMAT = "rocprof"

_SIGN = re.compile(r"average|kernel[ _]?name|start[ _]timestamp|logical_node_id", re.IGNORECASE)
_NAME = re.compile(r"(hip_)?(kernel_?)?name")
_AVERAGE = re.compile(r"average_?\(?([mun]?s(?:ec)?)\)?")
_TOTAL = re.compile(r"total_?duration_?\(?ns\)?|duration_\([mun]?sec\)")
_TIMESTAMPS = (("beginns", "endns"), ("start_timestamp", "end_timestamp"))
# The list of GPUs, and counters that were collected with no timestamps.
_OTHER_FILES = ({"node_id", "logical_node_id"}, {"kernelname", "grd", "wgr"}, {"dispatch_id", "counter_name"})
_LAUNCH = re.compile(r"grd|wgr|(grid|workgroup)_size(_[xyz])?")
# A kernel's symbol, unlike its name in the source, ends in .kd.
_DESCRIPTOR = re.compile(r"( \[clone \.kd\]|\.kd)$")
_API_FILE = re.compile(r"(hip|hsa|_api)_stats\b", re.IGNORECASE)
_API_CALL = re.compile(r"(__)?(hip|nccl|roctx)[A-Z]\w*|hsa_\w+")
_DURATION = "duration"
_OF_A_COUNTER = ("dispatch_id", "grid_size", "kernel_name", "counter_name", "counter_value")


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.header_in_log(source, _SIGN, _is_header)
    if found is None:
        return None
    delimiter, header = found
    keys = list(map(key_of, header.cells))
    is_trace = not any(map(_AVERAGE.fullmatch, keys))
    if is_trace and not ({"kernel_name", "kernelname"} & set(keys) and _timestamps(keys)):
        raise UnknownFormatError(f"{source.path} is rocprof's, but times no kernel. Import what its --stats writes.")
    table = _summary(source, header) if delimiter == "|" else delimited.read_table(source, delimiter, header)
    table = _with_durations(source, table) if is_trace else table
    columns = with_flags([_column(heading, is_trace=is_trace) for heading in table.header.cells], options)
    lines = Lines(source, columns, numbers_in(source, delimiter, table.rows, columns), options)
    base = measurements.time_row(FORMAT, timer=f"{FORMAT}-trace" if is_trace else FORMAT)
    cases = [lines.case(row, base) for row in table.rows]
    is_api = not is_trace and (
        _API_FILE.search(source.path.name) or all(_API_CALL.fullmatch(c.benchmark) for c in cases)
    )
    rows: list[Result] = []
    for row, case in zip(table.rows, cases, strict=True):
        domain = row.cells[keys.index("domain")] if "domain" in keys else case.benchmark
        mode = "host" if is_api or re.fullmatch(r"[A-Z_]+_API(_EXT)?", domain) else case.mode
        rows += lines.of_tool(row, replace(case, benchmark=_DESCRIPTOR.sub("", case.benchmark), mode=mode))
    return measurements.as_one_run(FORMAT, measurements.with_samples(rows), columns=lines.readings())


def read_counters(source: Source) -> list[ProfiledLaunch]:
    """Give the launches in rocprofv3's counter_collection.csv, in their order. It has a line for each counter."""
    found = delimited.header_in_log(source, _SIGN, lambda keys: set(keys) >= set(_OF_A_COUNTER))
    if found is None:
        return []
    table = delimited.read_table(source, *found)
    keys = list(map(key_of, table.header.cells))
    numbers = Numbers(source, table.delimiter, ["0.5"])
    launches: dict[int, tuple[str, int, dict[str, float]]] = {}
    for row in table.rows:
        dispatch, threads, kernel, counter, value = (row.cells[keys.index(key)] for key in _OF_A_COUNTER)
        about = (_DESCRIPTOR.sub("", kernel), int(numbers.exact(threads, row.line, "Grid_Size")))
        _, _, counters = launches.setdefault(int(numbers.exact(dispatch, row.line, "Dispatch_Id")), (*about, {}))
        counters[counter] = float(numbers.exact(value, row.line, "Counter_Value"))
        if ends := [numbers.exact(row.cells[index], row.line, keys[index]) for index in _timestamps(keys)]:
            counters[_DURATION] = float(ends[1] - ends[0]) / 1e9
    return [ProfiledLaunch(kernel, counters, threads) for _, (kernel, threads, counters) in sorted(launches.items())]


def _is_header(keys: list[str]) -> bool:
    if any(set(keys) >= others for others in _OTHER_FILES):
        return True
    if _timestamps(keys):
        return bool({"kernel_name", "kernelname", "correlation_id"} & set(keys))
    return "calls" in keys and all(any(map(pattern.fullmatch, keys)) for pattern in (_NAME, _AVERAGE, _TOTAL))


def _timestamps(keys: list[str]) -> list[int]:
    return next(([keys.index(key) for key in pair] for pair in _TIMESTAMPS if set(pair) <= set(keys)), [])


def _column(heading: str, *, is_trace: bool) -> Column:
    key = key_of(heading)
    if _NAME.fullmatch(key):
        return Column(heading, "benchmark")
    if average := _AVERAGE.fullmatch(key):
        return Column(heading, "value", unit=known_unit(average[1]), why="the mean of a call")
    if is_trace and heading == _DURATION:
        return Column(heading, "value", unit=known_unit("ns"), why="the end less the start; the median of the launches")
    return Column(heading, "parameter", name=key) if _LAUNCH.fullmatch(key) else Column(heading, "ignore")


def _summary(source: Source, header: Row) -> Table:
    """Read what rocprofv3 --summary prints into a log, where each domain's table may repeat the rows of the whole."""
    rows = {}
    for number, line in enumerate(source.lines[header.line :], header.line + 1):
        cells = delimited.split_line(line, "|")
        if len(cells) > 2 and not cells[0] and not cells[1].startswith("--") and cells[1:3] != header.cells[1:3]:
            rows[tuple(cells)] = delimited.fitted(source, header, Row(number, cells))
    return Table("|", header, list(rows.values()))


def _with_durations(source: Source, table: Table) -> Table:
    """Add a column for the time of each launch. A file of counters repeats a launch on a line for each counter."""
    keys = list(map(key_of, table.header.cells))
    ends = _timestamps(keys)
    numbers = Numbers(source, table.delimiter, (row.cells[index] for row in table.rows for index in ends))
    names = [index for index, key in enumerate(keys) if _NAME.fullmatch(key)]
    rows = {}
    for row in table.rows:
        # As floats, timestamps of 17 digits and more would lose their nanoseconds.
        start, end = (numbers.exact(row.cells[index], row.line, table.header.cells[index]) for index in ends)
        rows[start, end, row.cells[names[0]]] = Row(row.line, [*row.cells, str(end - start)])
    return Table(table.delimiter, Row(table.header.line, [*table.header.cells, _DURATION]), list(rows.values()))


READER = Reader(title="rocprof's statistics and kernel traces", precedence=16, read_text=read)
