"""Answers a package's questions about its GPU with the cell's architecture, though its tensors are on the CPU.

PyTorch's own code is told the truth, and whatever would really use a GPU skips the case.
"""

import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from warpwatch.worker.protocol import Settings
from warpwatch.worker.tracing.events import Events
from warpwatch.worker.triton_kernels import cpu_for_cuda
from warpwatch.worker.triton_kernels.defined import has_kernels
from warpwatch.worker.triton_kernels.no_gpu import asks_for_a_gpu
from warpwatch.worker.triton_kernels.target import MOST_THREADS, PROCESSORS, REGISTERS, Target

_TOLD_THE_TRUTH = ("torch", "warpwatch")
_MEMORY = 16 << 30


def install(settings: Settings) -> None:
    target = Target(settings.arch)
    properties = _properties(target)
    answers = {
        "get_device_properties": properties,
        "get_device_capability": target.capability,
        "get_device_name": target.name,
        "current_device": 0,
        "is_bf16_supported": target.is_amd or target.capability >= (8, 0),
        "set_device": None,
        "current_stream": _Stream(torch.cuda.current_stream),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _answering(getattr(torch.cuda, name), answer))
    _count_waits()
    _accept_the_cpu_as_a_device()
    _refuse_real_use()
    cpu_for_cuda.install()
    _claim_tensors()
    _name_the_vendor(target)


def _is_package_asking() -> bool:
    """Whether the caller of this function's caller is the user's code."""
    return str(sys._getframe(2).f_globals.get("__name__")).partition(".")[0] not in _TOLD_THE_TRUTH


def _answering(real: Callable[..., Any], answer: object) -> Callable[..., Any]:
    def asked(*arguments: Any, **keywords: Any) -> Any:
        return answer if _is_package_asking() else real(*arguments, **keywords)

    return asked


def _count_waits() -> None:
    real = torch.cuda.synchronize

    def synchronize(*arguments: Any, **keywords: Any) -> None:
        if _is_package_asking():
            _wait()
        else:
            real(*arguments, **keywords)

    torch.cuda.synchronize = synchronize


def _wait() -> None:
    if Events.current:
        Events.current.wait()


class _Stream:
    """It can be waited for. Anything else needs the real one, and so a GPU."""

    synchronize = staticmethod(_wait)

    def __init__(self, real: Callable[[], Any]) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)


class _Properties(SimpleNamespace):
    """Its own type, so that asking it for more is known to be asking for a GPU."""


def _properties(target: Target) -> _Properties:
    return _Properties(
        name=target.name,
        gcnArchName=target.name,
        major=target.capability[0],
        minor=target.capability[1],
        warp_size=target.warp_size,
        multi_processor_count=PROCESSORS,
        max_threads_per_block=MOST_THREADS,
        max_threads_per_multi_processor=2 * MOST_THREADS,
        regs_per_multiprocessor=REGISTERS,
        shared_memory_per_block=target.shared_bytes if target.is_amd else 48 << 10,
        shared_memory_per_block_optin=target.shared_bytes,
        shared_memory_per_multiprocessor=target.shared_bytes,
        total_memory=_MEMORY,
        L2_cache_size=4 << 20,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _accept_the_cpu_as_a_device() -> None:
    def enter_nothing(self: Any, device: object) -> None:
        self.idx = self.prev_idx = -1  # as PyTorch has it for a tensor that is not on a GPU

    torch.cuda.device.__init__ = enter_nothing


def _refuse_real_use() -> None:
    """Triton's kernels cannot use a GPU that the machine has for other cells. PyTorch's own still can.

    PyTorch calls `_lazy_init` before it puts anything on a GPU.
    """
    start, is_there = torch.cuda._lazy_init, torch.cuda.is_available

    def start_gpu() -> None:
        if has_kernels() or not is_there():
            raise asks_for_a_gpu('it uses the device "cuda"')
        start()

    def is_available() -> bool:
        return not has_kernels() and bool(is_there())

    torch.cuda._lazy_init, torch.cuda.is_available = start_gpu, is_available


def _claim_tensors() -> None:
    """Makes `is_cuda` true. Otherwise a package would refuse the tensor, or pass the check on its CPU fallback."""
    real = torch.Tensor.is_cuda

    def is_cuda(tensor: Any) -> bool:
        return bool(real.__get__(tensor) or (has_kernels() and _is_package_asking()))

    torch.Tensor.is_cuda = property(is_cuda)


def _name_the_vendor(target: Target) -> None:
    """Packages tell AMD from NVIDIA by `torch.version`, and choose their numbers of warps by it."""
    ours, nominal = ("hip", "7.0.0") if target.is_amd else ("cuda", "12.8")
    claimed = {"hip": None, "cuda": None, ours: getattr(torch.version, ours) or nominal}

    class Version(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            return claimed[name] if name in claimed and _is_package_asking() else super().__getattribute__(name)

    torch.version.__class__ = Version
