"""Decides whether a worker may go on after an exception. That is asked of the device, and never read in a message."""

import ctypes
import gc
import os
import sys
import traceback
from contextlib import suppress
from typing import Any

from warpwatch.worker.protocol import Settings

# CUDA's errors that ruin the context: illegal address, misaligned address, failed assertion and the like.
STICKY_CUDA_ERRORS = frozenset({700, 702, 710, 714, 715, 716, 717, 718, 719})
# The driver is not initialised, is a stub, has no device, or has no context.
_CUDA_UNUSED = frozenset({3, 34, 100, 201})
# Workspaces, such as cuBLAS's, stay allocated after their first use.
_MOST_KEPT_BYTES = 256 << 20
_MOST_POOLED_BYTES = 4 << 30


def cuda_status() -> int:
    """Waits for the CUDA context, and returns the driver's error. It is 0 if the process has not used CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return 0
    code: int = driver.cuCtxSynchronize()
    return 0 if code in _CUDA_UNUSED else code


def held_bytes(settings: Settings) -> int:
    """The GPU memory that PyTorch's and CuPy's live arrays take."""
    torch, cupy = _frameworks(settings)
    held = torch.cuda.memory_allocated() if torch else 0
    with suppress(RuntimeError):  # CuPy cannot use the GPU, which the case will say
        held += cupy.get_default_memory_pool().used_bytes() if cupy else 0
    return held


def is_ordinary(error: BaseException) -> bool:
    """A library that has returned an error may hold it, and report it again to the next case."""
    library = sys.modules.get("warpwatch.suite.library")  # it needs NumPy, which a plain suite may lack
    return isinstance(error, Exception) and not (library and isinstance(error, library.LaunchError))


def forget(error: BaseException | None) -> None:
    """Lets go of the arrays that an exception's frames hold."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error.__traceback__ = None
        error = error.__cause__ or error.__context__


def can_ask_the_device(settings: Settings) -> bool:
    """An AMD GPU is asked only through a framework."""
    return any(_frameworks(settings)) or (settings.mode, settings.backend) != ("device", "rocm")


def is_sound(settings: Settings) -> bool:
    """Whether the GPU still works for this process. A fault in a kernel ruins the context for good."""
    torch, cupy = _frameworks(settings)
    with suppress(Exception):  # each framework has its own errors, and any of them means no
        if torch:
            torch.cuda.synchronize()
        if cupy:
            cupy.cuda.runtime.deviceSynchronize()
        return not cuda_status()
    return False


def make_room(settings: Settings) -> None:
    """Comes between cases. A dropped case may be held by a cycle, and one framework's pool is closed to the other."""
    torch, cupy = _frameworks(settings)
    pooled = torch.cuda.memory_reserved() if torch else 0
    with suppress(RuntimeError):  # CuPy cannot use the GPU, which the case will say
        pooled += cupy.get_default_memory_pool().total_bytes() if cupy else 0
    if pooled > _MOST_POOLED_BYTES:
        free_memory(settings, 0)


def free_memory(settings: Settings, held_before: int) -> bool:
    """Gives back what a dropped case has left on the GPU, and says whether that was all of it."""
    gc.collect()
    torch, cupy = _frameworks(settings)
    if torch:
        torch.cuda.empty_cache()
    if cupy:
        cupy.get_default_memory_pool().free_all_blocks()
    return held_bytes(settings) <= held_before + _MOST_KEPT_BYTES


def _frameworks(settings: Settings) -> tuple[Any, Any]:
    """PyTorch and CuPy, or None for one that this process does not use a GPU through."""
    torch = sys.modules.get("torch")
    cupy = sys.modules.get("cupy") if settings.mode == "device" else None
    return torch if torch and torch.cuda.is_initialized() else None, cupy
