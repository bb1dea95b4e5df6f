"""Hands a case's buffers to a framework by DLPack: once, with no copy, and outside the timing."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from warpwatch.errors import suggestion
from warpwatch.suite.case import Skip
from warpwatch.suite.formats import Format
from warpwatch.worker.device import Device
from warpwatch.worker.failures import not_installed
from warpwatch.worker.protocol import CaseError


def converter(framework: str, device: Device) -> Callable[[Any, Format], Any]:
    if not framework:
        return lambda array, _: array
    if framework != "torch":
        known = f'{suggestion(framework, ["torch"])} Write "torch", or remove it for CuPy arrays'
        raise CaseError("crashed", f"framework = {framework!r} is unknown.{known}", scope="suite")
    try:
        torch = import_module("torch")
    except ModuleNotFoundError as error:
        raise Skip(not_installed("torch") if error.name == "torch" else f"{error.name} is not installed") from None
    device.synchronize()  # now that PyTorch is imported, this puts it on our stream

    def to_tensor(array: Any, number: Format) -> Any:
        # Types that NumPy lacks are held as raw bits.
        return torch.from_dlpack(array).view(getattr(torch, number.name))

    return to_tensor
