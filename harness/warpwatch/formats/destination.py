"""Puts an export in place whole or not at all, and never over a folder that somebody else made."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from warpwatch.errors import UsageError, explaining

MANIFEST = ".warpwatch-export"
_ELSEWHERE = "Name another place with -o."


@contextmanager
def replacing_file(path: Path) -> Iterator[TextIO]:
    with explaining(f"Cannot write {path}", _ELSEWHERE):
        if path.exists() and not path.is_file():  # a pipe or a device
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        path = path.resolve()
        partial = _beside(path)
        try:
            with partial.open("w", encoding="utf-8", newline="") as file:
                yield file
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder to fill, and then move it to `path`. Only an untouched earlier export is replaced."""
    with explaining(f"Cannot write {path}", _ELSEWHERE):
        path = path.resolve()
        _refuse_foreign(path)
        partial, old = _beside(path), _beside(path)
        partial.mkdir()
        try:
            yield partial
            (partial / MANIFEST).write_text(json.dumps(_checksums(partial)))
            if path.exists():
                path.rename(old)
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _refuse_foreign(path: Path) -> None:
    if not path.exists():
        return
    advice = "Name a new or empty folder with -o."
    if not path.is_dir():
        raise UsageError(f"{path} is a file, and this format is a folder. {advice}")
    if path == Path.cwd():
        raise UsageError(f"{path} is the current folder, which an export would replace. {advice}")
    if not any(path.iterdir()):
        return
    try:
        ours = dict(json.loads((path / MANIFEST).read_text()))
    except (FileNotFoundError, ValueError, TypeError):
        raise UsageError(f"{path} is not empty, and Warpwatch did not make it, so it is left alone. {advice}") from None
    for name, checksum in _checksums(path).items():
        if ours.get(name) != checksum:
            raise UsageError(f"{path / name} was added or changed after the export, so it is left alone. {advice}")


def _checksums(folder: Path) -> dict[str, str]:
    paths = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path != folder / MANIFEST}
    return {name: hashlib.sha256(p.read_bytes()).hexdigest() if p.is_file() else "" for name, p in paths.items()}


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".warpwatch-{uuid.uuid4().hex}.partial")
