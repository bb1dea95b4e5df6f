"""Digests of what a remembered result depends on beside its build: the suite, its data, and Warpwatch itself."""

import hashlib
import os
from functools import cache
from pathlib import Path

from warpwatch.binaries.fingerprint import digest
from warpwatch.project.config import Project
from warpwatch.project.suite_data import named_files

_LARGEST_FILE_READ = 1 << 24


def digest_of(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.suffix != ".pyc" and path.is_file())
    return digest((path.relative_to(folder), _content(path)) for path in files)


def digest_of_data(project: Project) -> str:
    return digest((path.name, _content(path)) for path in named_files(project))


@cache
def own_digest() -> str:
    return digest_of(Path(__file__).parents[1])


def _content(path: Path) -> object:
    about = path.stat()
    if about.st_size > _LARGEST_FILE_READ or not os.access(path, os.R_OK):
        return about.st_size, about.st_mtime_ns
    return hashlib.sha256(path.read_bytes()).digest()
