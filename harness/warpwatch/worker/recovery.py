"""Decides whether a worker may go on after an exception. That is asked of the device, and never read in a message."""

import ctypes
import gc
import os
import sys
import traceback
from contextlib import suppress

from warpwatch.worker.protocol import Settings

# CUDA's errors that ruin the context: illegal address, misaligned address, failed assertion and the like.
STICKY_CUDA_ERRORS = frozenset({700, 702, 710, 714, 715, 716, 717, 718, 719})
_CUDA_NOT_INITIALIZED = 3
# Workspaces, such as cuBLAS's, stay allocated after their first use.
_MOST_KEPT_BYTES = 256 << 20


def cuda_status() -> int:
    """Waits for the CUDA context, and returns the driver's error. It is 0 if the process has not used CUDA."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return 0
    code: int = driver.cuCtxSynchronize()
    return 0 if code == _CUDA_NOT_INITIALIZED else code


def held_bytes() -> int:
    """The GPU memory that PyTorch's and CuPy's live arrays take."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    held = torch.cuda.memory_allocated() if torch and torch.cuda.is_initialized() else 0
    return int(held + (cupy.get_default_memory_pool().used_bytes() if cupy else 0))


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


def is_sound(settings: Settings, held_before: int) -> bool:
    """Frees what a dropped case has left behind, and says whether the next can run as if it had not failed."""
    gc.collect()
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    with suppress(Exception):  # each framework has its own errors, and any of them means no
        was_asked = settings.mode != "device" or settings.backend == "cuda"
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            was_asked = True
        if cupy and settings.mode == "device":
            cupy.cuda.runtime.deviceSynchronize()
            cupy.get_default_memory_pool().free_all_blocks()
            was_asked = True
        return was_asked and not cuda_status() and held_bytes() <= held_before + _MOST_KEPT_BYTES
    return False
