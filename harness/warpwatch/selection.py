"""Which cells and cases a pattern means, in every command and every setting."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from warpwatch.errors import UsageError, suggestion
from warpwatch.records import CaseKey
from warpwatch.text import some_of

_NAMES_LISTED = 12


def cell_matches(cell: str, glob: str) -> bool:
    """Whether the glob matches the cell's name, or is the name of the cell or of its toolchain."""
    return fnmatchcase(cell, glob) or glob in (cell, cell.partition("/")[0])


def case_matches(case: CaseKey, pattern: str) -> bool:
    """Whether the regular expression is found in `benchmark(case)`, in the benchmark's name, or in a kernel's.

    A whole name that is pasted from a report matches too, though its brackets are not escaped.
    """
    names = (case.benchmark, case.name, *([case.case] if case.kind == "binary" else []))
    return pattern in names or any(re.search(pattern, name) for name in names)


def chosen_cells(cells: Sequence[str], globs: Sequence[str], option: str = "--cell") -> list[str]:
    """The cells that match any glob, in their own order. A glob that matches none is a mistake."""
    for glob in globs:
        if not any(cell_matches(cell, glob) for cell in cells):
            known = f"The cells are {', '.join(cells)}." if cells else "There are no cells."
            raise UsageError(f"{option}: no cell matches {glob!r}.{suggestion(glob, cells)} {known}")
    return [cell for cell in cells if any(cell_matches(cell, glob) for glob in globs)]


def chosen_cases(cases: Sequence[CaseKey], pattern: str, place: str) -> list[CaseKey]:
    """The cases of `place`, such as "the suite", that match. A pattern that matches none is a mistake."""
    check_pattern(pattern)
    if chosen := [case for case in cases if case_matches(case, pattern)]:
        return chosen
    names = list(dict.fromkeys(case.benchmark for case in cases if case.kind in ("case", "binary")))
    nearest = suggestion(pattern, [*names, *(part for name in names for part in name.split("."))])
    listed = some_of(names, _NAMES_LISTED) or "none"
    raise UsageError(f"--bench: no benchmark in {place} matches {pattern!r}.{nearest} It has {listed}.")


def in_shard(case: CaseKey, shard: str) -> bool:
    """Whether "I/N" holds the case. Its name alone decides, so it stays there as the suite changes.

    The empty shard holds every case, and every shard holds what is about a whole build.
    """
    if not shard or case.kind != "case":
        return True
    index, count = map(int, shard.split("/"))
    return int(hashlib.sha256(case.name.encode(errors="replace")).hexdigest(), 16) % count == index - 1


def shards_beside(shard: str) -> list[str]:
    """All the shards into which the suite was split, that one too."""
    count = shard.partition("/")[2]
    return [f"{index + 1}/{count}" for index in range(int(count))] if shard else [""]


def checked_shard(text: str) -> str:
    """The shard as it is stored. The only one of a suite is the empty one."""
    given = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text or "1/1")
    if not given or not 1 <= int(given[1]) <= int(given[2]):
        raise UsageError(f"--shard: {text!r} is no shard. Write I/N, with I from 1 to N, as in 2/4.")
    return f"{int(given[1])}/{int(given[2])}" if int(given[2]) > 1 else ""


def check_pattern(pattern: str, option: str = "--bench") -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        problem = f"{pattern!r} is not a regular expression ({error}). Escape brackets with a backslash."
        raise UsageError(f"{option}: {problem}" if option else problem) from None


def parameters_of(case: str) -> dict[str, str]:
    """The parameters that a case's name lists, or none if it is no such list."""
    parts = [part.partition("=") for part in re.split(r", (?=\w+=)", case)]
    parameters = {name: value for name, equals, value in parts if equals and name.isidentifier()}
    return parameters if len(parameters) == len(parts) else {}


def exact_pattern(cases: Iterable[CaseKey]) -> str:
    """The pattern that chooses just these cases. It escapes less than `re.escape`, since people read it."""
    return "|".join("^" + re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", case.name) + "$" for case in sorted(cases))


def is_inside(benchmark: str, module: str) -> bool:
    """Whether a module, or a benchmark program, holds the benchmark."""
    return benchmark.startswith(f"{module}.")


def may_match_inside(module: str, pattern: str) -> bool:
    """Says no only if the pattern is anchored to a start that neither the module nor anything in it can have."""
    starts = map(anchored_start, alternatives(pattern))
    return any(f"{module}.".startswith(start) or is_inside(start, module) for start in starts)


def asks_inside(module: str, pattern: str) -> bool:
    """Whether the pattern spells out the module, or the benchmark program, as the start of a name."""
    return re.search(rf"(?<![\w.-]){re.escape(module)}\.", pattern.replace("\\", "")) is not None


def anchored_start(alternative: str) -> str:
    """The text with which every name that matches must start."""
    anchored = re.match(r"\^((?:[\w-]|\\\.)*)(?![*?{])", alternative)
    return anchored[1].replace("\\", "") if anchored else ""


def alternatives(pattern: str) -> list[str]:
    """The patterns that it joins with `|`. One whose groups or sets hold a `|` is a single one, with no anchor."""
    plain = re.sub(r"\\.", "__", pattern)
    if "|" in plain and re.search(r"[(\[]", plain):
        return [f"(?:){pattern}" if pattern.startswith("^") else pattern]
    ends = [-1, *(found.start() for found in re.finditer(r"\|", plain)), len(pattern)]
    return [pattern[start + 1 : end] for start, end in pairwise(ends)]


def plain_arch(arch: str) -> str:
    """An architecture as a GPU names it, without a suffix such as those of sm_90a and gfx90a:xnack-."""
    return re.sub(r"(?<=^sm_)(\d+)[af]$", r"\1", arch.partition(":")[0])
