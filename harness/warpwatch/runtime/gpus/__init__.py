"""This machine's GPUs, found without CuPy and without opening a context on any of them."""

import os

from warpwatch.runtime.gpus import amd, nvidia
from warpwatch.runtime.gpus.model import Gpu

__all__ = ["Gpu", "find_gpus", "gpu_faults", "visibility"]


def find_gpus() -> list[Gpu]:
    """Returns the GPUs that this user may use, without those that the visible-devices variables hide."""
    return nvidia.find(os.environ) + amd.find(os.environ)


def gpu_faults() -> list[str]:
    """Returns a reason, with its fix, for GPUs that seem to be installed but are missing from `find_gpus()`."""
    return nvidia.faults(os.environ) + amd.faults(os.environ)


def visibility(gpu: Gpu) -> dict[str, str]:
    """Returns the variables under which a process on this machine sees that GPU alone, as its device 0."""
    if gpu.vendor == "nvidia":
        return {"CUDA_VISIBLE_DEVICES": gpu.uuid}
    # HIP's variables count within what ROCr leaves visible. The index is used because consumer cards have no UUID.
    return {"ROCR_VISIBLE_DEVICES": str(gpu.index), "HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "0"}
