"""Tells whether two builds agree in all that a library could load or read beside itself."""

from collections.abc import Sequence
from pathlib import Path

from warpwatch.builds.identity import files_under, library_hash, reached


def has_same_companions(folders: Sequence[Path], library: str, libraries: frozenset[str]) -> bool:
    """`libraries` are those of the suite's Kernels. One that names another file of its build is never vouched for."""
    for folder in folders:
        path, candidates = folder / "out" / library, [*files_under(folder / "out"), *files_under(folder / "src")]
        if not path.is_file() or reached([path], folder, candidates):
            return False
    return len({library_hash(folder, "", libraries) for folder in folders}) == 1
