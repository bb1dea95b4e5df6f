"""Reads Nsight Compute's --csv: the details, with a line for each metric, or the raw page, with a column for each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from warpwatch.formats import measurements
from warpwatch.formats.columns.flags import with_flags
from warpwatch.formats.columns.lines import Lines
from warpwatch.formats.columns.rates import bandwidth_column
from warpwatch.formats.model import MEASURED, Column, Imported, ImportOptions, ProfiledLaunch, Reader
from warpwatch.formats.parsing import delimited
from warpwatch.formats.parsing.delimited import Row, key_of
from warpwatch.formats.parsing.numbers import Numbers
from warpwatch.formats.parsing.source import Source, UnknownFormatError
from warpwatch.formats.parsing.units import Unit, known_unit
from warpwatch.records import Result

FORMAT = "nsight-compute"

_SIGN = re.compile("kernel[ _]name", re.IGNORECASE)
_OF_A_LAUNCH = re.compile(
    r"id|process_(id|name)|host_name|kernel_(name|time)|context|stream|(block|grid)_size|device|cc|invocations"
    r"|.*(push/pop|start/stop)_range.*"
)
_OF_A_METRIC = ("metric_name", "metric_unit", "metric_value", "average")
# With --print-metric-name, a metric has its label, its name or both.
_DURATION = re.compile(r"duration|(duration_\()?gpu_time_duration\.(sum|avg)\)?")
_BANDWIDTH = re.compile(r"memory_throughput|(memory_throughput_\()?dram_bytes\.sum\.per_second\)?")
_DEVICE_NAME = "device__attribute_display_name"
# Its prefixes are decimal: it prints 65,536 bytes as 65.54 Kbyte.
_PREFIXES = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")


@dataclass
class _Launch:
    line: int
    cells: dict[str, tuple[str, str]] = field(default_factory=dict)  # the text and the unit, by heading


def read(source: Source, options: ImportOptions) -> Imported | None:
    found = delimited.header_in_log(source, _SIGN, _is_header)
    if found is None:
        return None
    delimiter, header = found
    launches = list(_launches(source, delimiter, header))
    units = {heading: unit for launch in launches for heading, (_, unit) in launch.cells.items()}
    columns = with_flags(_columns(units), options)
    if launches and not any(column.role in MEASURED for column in columns):
        raise UnknownFormatError(
            f"{source.path} is Nsight Compute's, but has no duration. Add gpu__time_duration.sum to its --metrics, or "
            "name a metric to store, as in --column dram__bytes.sum=metric."
        )
    numbers = _numbers(source, delimiter, launches)
    lines = Lines(source, columns, Numbers(source, ",", ["0.5"]), options)
    rows: list[Result] = []
    for launch in launches:
        row = Row(launch.line, [_in_base_unit(launch, column, numbers, delimiter) for column in columns])
        base = measurements.time_row(FORMAT, cell=measurements.gpu_cell(_architecture(source, launch)))
        rows += lines.of_tool(row, lines.case(row, base))
    return measurements.as_one_run(FORMAT, measurements.with_samples(rows), columns=lines.readings())


def read_counters(source: Source, wanted: Sequence[str]) -> list[ProfiledLaunch]:
    """Give each launch of a log with the wanted metrics. Those that the GPU lacks are left out."""
    found = delimited.header_in_log(source, _SIGN, _is_header)
    if found is None:
        return []
    delimiter, header = found
    launches = list(_launches(source, delimiter, header))
    numbers, profiled = _numbers(source, delimiter, launches), []
    for launch in launches:
        about = {key_of(heading): text for heading, (text, _) in launch.cells.items()}
        metrics = (Column(heading, "value") for heading in wanted if heading in launch.cells)
        values = {column.heading: _in_base_unit(launch, column, numbers, delimiter) for column in metrics}
        counters = {name: float(text) for name, text in values.items() if text}
        ranges = " ".join(text for key, text in about.items() if "_range" in key)
        profiled.append(ProfiledLaunch(about["kernel_name"], counters, ranges=ranges))
    return profiled


def _numbers(source: Source, delimiter: str, launches: Sequence[_Launch]) -> Numbers:
    values = (
        text for launch in launches for h, (text, _) in launch.cells.items() if not _OF_A_LAUNCH.fullmatch(key_of(h))
    )
    return Numbers(source, delimiter, values)


def _is_header(keys: list[str]) -> bool:
    is_summary = "invocations" in keys and _is_details(keys)
    return "kernel_name" in keys and (is_summary or ("id" in keys and ("process_id" in keys or _is_details(keys))))


def _is_details(keys: list[str]) -> bool:
    return {"metric_name", "metric_unit"} <= set(keys) and bool({"metric_value", "average"} & set(keys))


def _launches(source: Source, delimiter: str, header: Row) -> Iterator[_Launch]:
    """Read each report of the file. Runs that were appended to one log each have a header, and number from 0."""
    reports: list[tuple[Row, list[Row]]] = [(header, [])]
    for number, line in _records(source, header):
        if line.lstrip('"').startswith(("==", "#")) or not line.strip(f'{delimiter} "'):
            continue
        row = Row(number, delimited.split_line(line.lstrip("\ufeff"), delimiter))
        if _SIGN.search(line) and _is_header(list(map(key_of, row.cells))):
            reports.append((Row(number, delimited.without_padding(row.cells)), []))
        # Anything else is what the program printed, or a section's own small table.
        elif re.match(r'"\d+"."\d', line) or 2 * len(row.cells) > min(len(reports[-1][0].cells), 12):
            reports[-1][1].append(row)
    for names, rows in reports:
        is_details = _is_details(list(map(key_of, names.cells)))
        yield from _of_details(source, names, rows) if is_details else _of_raw_page(source, names, rows)


def _records(source: Source, header: Row) -> Iterator[tuple[int, str]]:
    """Yield the lines under a header. A quoted cell may hold line ends, but a program's stray quote joins nothing."""
    lines = enumerate(source.lines[header.line :], header.line + 1)
    for number, line in lines:
        parts, is_open = [line], bool(re.match(r'"?\d*"?[,;\t]', line) and line.count('"') % 2)
        while is_open:
            if (following := next(lines, None)) is None:
                raise source.error(number, "a quoted cell is not closed, so the file is cut short. Profile again.")
            parts.append(following[1])
            is_open = not following[1].count('"') % 2
        yield number, " ".join(parts)


def _of_details(source: Source, header: Row, rows: Sequence[Row]) -> list[_Launch]:
    keys = list(map(key_of, header.cells))
    about = [index for index, key in enumerate(keys) if _OF_A_LAUNCH.fullmatch(key)]
    identity = [index for index in about if keys[index] in ("id", "process_id")] if "id" in keys else about
    name, unit, value = [keys.index(key) for key in _OF_A_METRIC if key in keys][:3]
    launches: dict[tuple[str, ...], _Launch] = {}
    for row in rows:
        # A metric's line ends before the columns of the rules.
        cells = delimited.fitted(source, header, row, max(name, unit, value) + 1).cells
        launch = launches.setdefault(tuple(cells[index] for index in identity), _Launch(row.line))
        launch.cells = launch.cells or {header.cells[index]: (cells[index], "") for index in about}
        # Memory Throughput is both a rate and a share of the peak.
        heading = (
            f"{cells[name]} (%)" if cells[unit] == "%" and _BANDWIDTH.fullmatch(key_of(cells[name])) else cells[name]
        )
        if heading and not _OF_A_LAUNCH.fullmatch(key_of(heading)):
            launch.cells.setdefault(heading, (cells[value], cells[unit]))
    return list(launches.values())


def _of_raw_page(source: Source, header: Row, rows: Sequence[Row]) -> Iterator[_Launch]:
    number = list(map(key_of, header.cells)).index("id")
    units = None
    for row in rows:
        cells = delimited.fitted(source, header, row).cells
        if not cells[number]:
            units = cells
        elif units is None:
            raise source.error(row.line, "the line of units under the header is missing. Import the whole file.")
        else:
            yield _Launch(row.line, dict(zip(header.cells, zip(cells, units, strict=True), strict=True)))


def _architecture(source: Source, launch: _Launch) -> str:
    text = next((text for heading, (text, _) in launch.cells.items() if key_of(heading) == "cc"), "")
    capability = Numbers(source, ",", ["0.5"]).read(text, launch.line, "CC")
    return f"sm_{round(10 * capability)}" if capability and 0 < capability < 100 else ""


def _columns(units: dict[str, str]) -> list[Column]:
    columns: list[Column] = []
    for heading, text in units.items():
        key, unit = key_of(heading), _base_unit(text)[0]
        if key == "kernel_name" or heading.casefold() == _DEVICE_NAME:
            column = Column(heading, "benchmark" if key == "kernel_name" else "device")
        elif key in ("block_size", "grid_size"):
            column = Column(heading, "parameter", name=key.removesuffix("_size"))
        elif key == "cc":
            column = Column(heading, "ignore", why="it names the cell")
        elif _DURATION.fullmatch(key) and unit.name == "s" and all(other.role != "value" for other in columns):
            column = Column(heading, "value", unit=unit, why="the median of a kernel's launches")
        elif _BANDWIDTH.fullmatch(key) and unit.name == "byte/s" and not any(other.derived for other in columns):
            column = bandwidth_column(heading, unit.name)
            column = replace(column, unit=column.unit and replace(column.unit, spelling=text))
        else:
            column = Column(heading, "ignore", unit=unit)
        columns.append(column)
    return columns


def _base_unit(text: str) -> tuple[Unit, float]:
    """Give a unit without its prefix, which the tool picks anew for each launch, and the factor that leads there."""
    if (time := known_unit(text)) and time.name == "s":
        return Unit("s", spelling=text), 1 / time.divisor
    factor = _PREFIXES.get(text[:1], 1.0) if re.match(r".(byte|hz|cycle|inst|sector)", text) else 1.0
    name = re.sub(r"/second$", "/s", text[1:] if factor != 1 else text)
    return known_unit(name) or Unit(name, has_direction=False), factor


def _in_base_unit(launch: _Launch, column: Column, numbers: Numbers, delimiter: str) -> str:
    text, unit = launch.cells.get(column.heading, ("", ""))
    if column.role not in MEASURED:
        return "x".join(re.findall(r"\d+", text)) if re.fullmatch(r"\([\d, ]+\)", text) else text
    # It prints two or six decimals, and none for nanoseconds, so three digits after a comma are thousands.
    if _GROUPED.fullmatch(text) and (unit in ("ns", "nsecond") or (delimiter == "," and "." not in text)):
        text = re.sub("[.,]", "", text)
    value = numbers.read(text, launch.line, column.heading)
    return "" if value is None else f"{value * (1 if column.overrides else _base_unit(unit)[1]):.15g}"


READER = Reader(title="Nsight Compute's CSV", precedence=15, read_text=read)
