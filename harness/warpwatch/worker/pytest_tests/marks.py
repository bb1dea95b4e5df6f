"""Our marks for pytest tests, which mean the same under pytest alone and in a cell."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import pytest

from warpwatch.selection import plain_arch

MARKS = (
    "needs_backend(*names): skip unless this machine has a GPU of one of the backends, cuda or rocm",
    "needs_arch(*globs): skip unless this machine has a GPU of one of the architectures, such as sm_90 or gfx9*",
)
_BACKENDS = ("cuda", "rocm")


def needed_gpu(item: pytest.Item) -> str:
    """What the test's marks ask for, in words. It is empty if they ask for nothing."""
    marks = (mark for mark in item.iter_markers() if mark.name in ("needs_backend", "needs_arch"))
    for mark in item.iter_markers("needs_backend"):
        if unknown := set(mark.args) - set(_BACKENDS):
            pytest.fail(f"needs_backend: {unknown.pop()!r} is no backend. Write 'cuda' or 'rocm'.", pytrace=False)
    return " and ".join(" or ".join(map(str, mark.args)) or "any kind" for mark in marks)


def suits(item: pytest.Item, backend: str, arch: str) -> bool:
    """Whether a GPU of that backend and architecture is what the test's marks ask for."""

    def is_among(globs: Sequence[str]) -> bool:
        return any(fnmatchcase(plain_arch(arch), plain_arch(glob)) for glob in globs or "*")

    backends = (backend in (mark.args or _BACKENDS) for mark in item.iter_markers("needs_backend"))
    return all(backends) and all(is_among(mark.args) for mark in item.iter_markers("needs_arch"))
