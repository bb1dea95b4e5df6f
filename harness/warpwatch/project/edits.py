"""The lines that differ between two sources, whether committed or not."""

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from warpwatch.project.contents import SourceFile
from warpwatch.project.source import Source
from warpwatch.text import some_of

_HEADERS = (".cuh", ".h", ".hpp", ".inl")
_CODE = (*_HEADERS, ".cu", ".hip", ".c", ".cc", ".cpp", ".cxx", ".ptx", ".py", ".pyx")
_FILES_READ = 100
_LARGEST_FILE = 1 << 19
_LINES_KEPT = 200
_NAMES_LISTED = 8


@dataclass(frozen=True)
class Edit:
    path: str
    lines: Sequence[str] = ()  # the hunks of a unified diff; none for a file that is not text, or was not read
    words: frozenset[str] = field(default=frozenset(), repr=False)  # all that either version of the file has


def edits_between(base: Source, head: Source) -> list[Edit]:
    if base.missing or head.missing:
        return []
    old, new = ({file.path: file for file in source.files} for source in (base, head))
    paths = {path for path, _ in {(f.path, f.blob) for f in base.files} ^ {(f.path, f.blob) for f in head.files}}
    ordered = sorted(paths, key=lambda path: (not path.endswith(_CODE), path))
    read = [_edit(path, _text(base, old.get(path)), _text(head, new.get(path))) for path in ordered[:_FILES_READ]]
    return [*read, *map(Edit, ordered[_FILES_READ:])]


def diff_for(edits: Sequence[Edit], kernels: Collection[str]) -> str:
    """One bounded diff. The files that name one of the kernels come first, then headers, then other code."""

    def distance(edit: Edit) -> tuple[bool, ...]:
        suffix = PurePosixPath(edit.path).suffix
        return suffix not in _CODE, edit.words.isdisjoint(kernels), suffix not in _HEADERS

    lines: list[str] = []
    unshown = []
    for edit in sorted(edits, key=distance):
        if edit.lines and len(lines) < _LINES_KEPT:
            lines += [f"--- a/{edit.path}", f"+++ b/{edit.path}", *edit.lines[:_LINES_KEPT]]
            lines += [f"The rest of {edit.path} is left out."] * (len(edit.lines) > _LINES_KEPT)
        else:
            unshown.append(edit.path)
    return "\n".join([*lines, *([f"Also changed: {some_of(unshown, _NAMES_LISTED)}"] if unshown else [])])


def _text(source: Source, file: SourceFile | None) -> str | None:
    """Empty for a file that is not there, and None for one that is not worth reading."""
    content = next(source.read([file]), None) if file else b""
    is_text = content is not None and len(content) <= _LARGEST_FILE and b"\0" not in content
    return content.decode(errors="replace") if is_text and content is not None else None


def _edit(path: str, old: str | None, new: str | None) -> Edit:
    if old is None or new is None:
        return Edit(path)
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=2, lineterm=""))[2:]
    return Edit(path, lines[: _LINES_KEPT + 1], frozenset(re.findall(r"\w+", f"{old} {new}")))
