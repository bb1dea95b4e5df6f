"""Memory in PyTorch's and CuPy's pools, of which the driver sees only the blocks that they are cut from."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class PoolUse:
    """Bytes above what was held when the watch began."""

    def __init__(self, torch: Any, cupy: Any) -> None:
        self._torch, self._cupy = torch, cupy
        self._in_cupy = self._most_in_cupy = 0
        if torch:
            torch.cuda.reset_peak_memory_stats()
        self._in_torch, self._reserved = self._requested("current"), self._reserved_now()

    def note(self, change: int) -> None:
        self._in_cupy += change
        self._most_in_cupy = max(self._most_in_cupy, self._in_cupy)

    @property
    def held(self) -> int:
        return self._in_cupy + self._requested("current") - self._in_torch

    @property
    def peak(self) -> int:
        return self._most_in_cupy + self._requested("peak") - self._in_torch

    @property
    def reserved(self) -> int:
        """What the pools took from the driver."""
        return self._reserved_now() - self._reserved

    def _requested(self, which: str) -> int:
        # The allocated bytes depend on which free block was at hand, and the requested ones do not.
        return (
            int(self._torch.cuda.memory_stats_as_nested_dict()["requested_bytes"]["all"][which]) if self._torch else 0
        )

    def _reserved_now(self) -> int:
        in_torch = self._torch.cuda.memory_reserved() if self._torch else 0
        return int(in_torch + self._cupy.get_default_memory_pool().total_bytes())


@contextmanager
def watching_pools() -> Iterator[PoolUse]:
    import cupy

    torch = sys.modules.get("torch")
    use = PoolUse(torch if torch and torch.cuda.is_initialized() else None, cupy)

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "warpwatch"

        def malloc_postprocess(self, mem_size: int, mem_ptr: int, **_: int) -> None:
            use.note(mem_size if mem_ptr else 0)

        def free_postprocess(self, mem_size: int, **_: int) -> None:
            use.note(-mem_size)

    with Hook():
        yield use
