"""Fills the memory that an operation allocates for itself, so that what it never writes shows."""

import ctypes
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_M_PERTURB = -6


@contextmanager
def poisoned_allocations(byte: int, frameworks: Collection[str], *, on_gpu: bool) -> Iterator[None]:
    """It works below the frameworks' operators, so extensions and compiled graphs get it too, and run as ever."""
    with ExitStack() as stack:
        if not on_gpu:
            # glibc fills each new block with the complement of the value's low byte, unless the value is zero.
            set_option = ctypes.CDLL(None).mallopt
            set_option(_M_PERTURB, 0x100 | (byte ^ 0xFF))
            stack.callback(set_option, _M_PERTURB, 0)
        if on_gpu and "torch" in frameworks:
            _fill_free_blocks(byte)
        if on_gpu and "cupy" in frameworks:
            stack.enter_context(_filling_allocator(byte))
        yield


def reserved_bytes() -> int:
    """PyTorch's pool is filled beforehand, so a launch that makes this grow has had memory with no poison."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.memory_reserved()) if torch and torch.cuda.is_initialized() else 0


def _fill_free_blocks(byte: int) -> None:
    torch, runtime = sys.modules["torch"], sys.modules["cupy"].cuda.runtime
    if not torch.cuda.is_initialized() or torch.cuda.get_allocator_backend() != "native":
        return
    runtime.deviceSynchronize()
    for segment in torch.cuda.memory_snapshot():
        address = segment["address"]
        # The free blocks of a graph's own pool hold what its next replay reads.
        is_shared = not any(segment["segment_pool_id"])
        for block in segment["blocks"]:
            if is_shared and block["state"] == "inactive":
                runtime.memset(address, byte, block["size"])
            address += block["size"]
    runtime.deviceSynchronize()


def _filling_allocator(byte: int) -> Any:
    cuda = sys.modules["cupy"].cuda
    allocate = cuda.get_allocator()

    def filled(size: int) -> Any:
        memory = allocate(size)
        memory.memset_async(byte, size)
        return memory

    return cuda.using_allocator(filled)
