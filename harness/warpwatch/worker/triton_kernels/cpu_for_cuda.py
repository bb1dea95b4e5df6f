"""Puts on the CPU what a Triton project asks to have on "cuda", as most of their tests do."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from warpwatch.worker.tracing.events import Events
from warpwatch.worker.triton_kernels.defined import has_kernels
from warpwatch.worker.triton_kernels.no_gpu import asks_for_a_gpu, note_tensor_for_a_gpu


class _CpuForCuda(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if Events.current:
            Events.current.uses_torch = True
        if function is torch.Tensor.cuda and has_kernels():
            note_tensor_for_a_gpu()
            return arguments[0]
        if function is torch.Tensor.to and arguments[1:] and _is_gpu(arguments[1]):
            arguments = (arguments[0], "cpu", *arguments[2:])
        if _is_gpu(keywords.get("device")):
            keywords = {**keywords, "device": "cpu"}
        return function(*arguments, **keywords)


def install() -> None:
    _CpuForCuda().__enter__()
    _refuse_autocast()


def _is_gpu(device: object) -> bool:
    is_gpu = type(device) is int or (isinstance(device, str | torch.device) and str(device).startswith("cuda"))
    if is_gpu := is_gpu and has_kernels():
        note_tensor_for_a_gpu()
    return is_gpu


def _refuse_autocast() -> None:
    """With no GPU PyTorch turns it off, and a mixed-precision path would pass without having run."""
    make, enter = torch.autocast.__init__, torch.autocast.__enter__

    def made(self: Any, device_type: str, dtype: Any = None, enabled: bool = True, *rest: Any, **options: Any) -> None:
        self.needs_a_gpu = enabled and device_type == "cuda"
        make(self, device_type, dtype, enabled, *rest, **options)

    def entered(self: Any) -> Any:
        if getattr(self, "needs_a_gpu", False) and not torch.cuda.is_available():
            raise asks_for_a_gpu('it uses torch.autocast("cuda")')
        return enter(self)

    torch.autocast.__init__, torch.autocast.__enter__ = made, entered
