"""Reads the `Perf:` lines of Composable Kernel's profiler and examples, and the problem that each belongs to."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from warpwatch.formats import measurements
from warpwatch.formats.model import Imported, ImportOptions, Reader
from warpwatch.formats.parsing.source import Source, excerpt
from warpwatch.formats.parsing.units import given_unit
from warpwatch.records import Result

FORMAT = "composable-kernel"

_NUMBER = r"([-+]?(?:\d++(?:\.\d*+)?(?:e[-+]?\d++)?|inf|nan))"
_PERF = re.compile(
    rf"Perf: *+{_NUMBER} *+(ms|us|ns|s)\b(?:, *+{_NUMBER} *+T(?:Fl)?ops\b)?(?:, *+{_NUMBER} *+GB/s)?,? *+(.*)",
    re.IGNORECASE,
)
_TENSOR = re.compile(r"([\w\[\] ]{1,60}): *dim \d+, lengths \{([\d, ]*)\}, strides \{([\d, ]*)\}")
_WRONG = re.compile(r"incorrect results|out\[\d+\] != ref|^max err|verification result is: ?fail", re.IGNORECASE)
# The universal and split-K profilers verify an instance before they time it, and the others afterwards.
_VERIFIED_FIRST = re.compile(r"KBatch|Universal")


@dataclass
class _Problem:
    shapes: dict[str, tuple[str, str]] = field(default_factory=dict)
    datatype: str = ""
    many_instances: bool = False
    timings: list[re.Match[str]] = field(default_factory=list)
    complaints: dict[int, str] = field(default_factory=dict)  # by the number of timings that came before


def read(source: Source, options: ImportOptions) -> Imported | None:
    if not any(line.lstrip().startswith("Perf:") for line in source.lines):
        return None
    rows = [row for problem in _problems(source) for row in _results(problem)]
    unsupported = sum("does not support this problem" in line for line in source.lines)
    note = f"Instances that do not support their problem are left out: {unsupported}."
    return measurements.as_one_run(FORMAT, rows, note if unsupported else "")


def _problems(source: Source) -> Iterator[_Problem]:
    problem = _Problem()
    for number, line in enumerate(map(str.strip, source.lines), 1):
        tensor, listing = _TENSOR.match(line), re.match(r"found \d+ instances", line)
        if (tensor or listing) and (problem.timings or problem.complaints):
            yield problem
            problem = _Problem()
        if tensor:
            lengths, strides = ("x".join(re.findall(r"\d+", group)) for group in tensor.groups()[1:])
            problem.shapes[tensor[1].strip()] = (lengths, strides)
        elif listing:
            problem.many_instances = True
        elif line.startswith("Perf:"):
            problem.timings.append(_timing(source, number, line))
        elif line.startswith("Best Perf"):
            datatype = re.search(r"datatype = (\w+)", line)
            yield replace(problem, datatype=datatype[1] if datatype else "", many_instances=True)
            problem = _Problem()
        elif _WRONG.search(line):
            problem.complaints.setdefault(len(problem.timings), line[:300])
    yield problem


def _timing(source: Source, number: int, line: str) -> re.Match[str]:
    match = _PERF.fullmatch(line)
    if match is None or re.fullmatch(r"[\d.]+ ?[TFlopsGB/]*", match[5]):
        expected = "'Perf: 1.9 ms, 122 TFlops, 201 GB/s, NAME'"
        raise source.error(number, f"{excerpt(line)} is not of the form {expected}. Correct or remove the line.")
    return match


def _wrong_instances(problem: _Problem) -> dict[int, str]:
    count = len(problem.timings)
    first = 0 in problem.complaints or (
        count not in problem.complaints and any(_VERIFIED_FIRST.search(timing[5]) for timing in problem.timings)
    )
    return {min(before, count - 1) if first else before - 1: line for before, line in problem.complaints.items()}


def _results(problem: _Problem) -> Iterator[Result]:
    parameters = [(name, lengths) for name, (lengths, _) in problem.shapes.items()]
    if problem.shapes:
        parameters.append(("strides", "/".join(strides for _, strides in problem.shapes.values())))
    if problem.datatype:
        parameters.append(("datatype", problem.datatype))
    base = measurements.time_row(FORMAT, benchmark=FORMAT, case=measurements.case_of(parameters))
    wrong = _wrong_instances(problem)
    if -1 in wrong:  # it failed before any timing
        yield replace(base, status="wrong", reason=wrong[-1])
    seen: Counter[str] = Counter()
    for index, timing in enumerate(problem.timings):
        time, unit, tflops, gbytes, name = timing.groups()
        seen[name] += 1
        # Instances that differ only in what their name leaves out are still different kernels.
        twin = [("instance", str(seen[name]))] if seen[name] > 1 and problem.many_instances else []
        row = replace(base, benchmark=name or FORMAT, case=measurements.case_of(parameters + twin))
        if index in wrong:
            yield replace(row, status="wrong", reason=wrong[index])
        else:
            row = measurements.timed(row, float(time) / given_unit(unit).divisor)
            yield from measurements.with_rates(row, tflops=float(tflops or 0), gbytes=float(gbytes or 0))


READER = Reader(title="Composable Kernel's output", precedence=80, read_text=read)
