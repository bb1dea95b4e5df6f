"""Reads a kernel that was compiled at run time, as Triton's are, and so is in no file of the build."""

from dataclasses import replace

from warpwatch.binaries import amd, elf, nvidia
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.model import KernelCode


def read_launched(image: bytes, name: str, shared_bytes: int) -> KernelCode:
    """Read a cubin or a code object that holds one kernel. `shared_bytes` is what its launch asks for."""
    file = Elf(image)
    code = nvidia.read_cubin(file, ()) if file.machine == elf.EM_CUDA else amd.read_code_object(file, (), shared_bytes)
    (kernel,) = code.kernels
    # In a cubin the static part is only the driver's own, which does not count against a kernel's limit.
    return replace(kernel, name=name, metrics={**kernel.metrics, "shared_memory": shared_bytes})
