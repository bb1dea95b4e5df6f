"""Recognises a framework's complaint that it has no GPU, which is no fault of the code that it runs."""

import re
from collections.abc import Iterable

from warpwatch.worker.protocol import CaseError, Settings

# What PyTorch, Triton and CuPy say where there is no GPU for them. They have no type of error for that.
_NO_GPU = re.compile(
    r"Torch not compiled with CUDA enabled|PyTorch is not linked with support for cuda|Found no NVIDIA driver"
    r"|No (CUDA|HIP) GPUs are available|Cannot (get CUDA generator|initialize CUDA) without ATen_cuda"
    r"|Tried to instantiate dummy base class|\b0 active drivers|libcuda\.so(\.1)?(: cannot open| cannot found)"
    r"|(cuda|hip)Error(NoDevice|InsufficientDriver)|Cannot access accelerator device when none is available"
)
_CPU_TENSOR = re.compile(r"cannot be accessed from Triton \(cpu tensor\?\)")
_LONGEST_MESSAGE = 400


def lack_of_a_gpu(errors: Iterable[BaseException], settings: Settings) -> CaseError | None:
    """The skip that one of these errors calls for, if any does."""
    for text in (str(error).strip() for error in errors):
        said = text.partition("\n")[0][:_LONGEST_MESSAGE]
        if settings.mode != "device" and (_NO_GPU.search(text) or _CPU_TENSOR.search(text)):
            return CaseError("skipped", f"needs a GPU, and {settings.cell} has none ({said})")
        if _NO_GPU.search(text):
            advice = "install a build of the framework that suits this GPU and its driver"
            return CaseError("skipped", f"the framework cannot use the GPU ({said}): {advice}", scope="cell")
    return None
