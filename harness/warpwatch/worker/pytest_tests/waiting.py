"""Waits for the GPU through whichever framework the tests have imported."""

import sys
from collections.abc import Callable

from warpwatch.worker.protocol import Settings


def gpu_waiter(settings: Settings) -> Callable[[], object] | None:
    if settings.mode != "device":
        return None
    if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        return lambda: torch.cuda.synchronize()
    if cupy := sys.modules.get("cupy"):
        return lambda: cupy.cuda.runtime.deviceSynchronize()
    return None
