"""Which releases of Triton work with no GPU."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

import triton

from warpwatch.suite.case import Skip
from warpwatch.worker.protocol import Settings
from warpwatch.worker.triton_kernels.defined import note_kernel

RELEASE = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
_OLDEST = (3, 4)


def install(settings: Settings) -> None:
    jit = triton.runtime.jit.JITFunction
    define = jit.__init__

    def noting(self: Any, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        note_kernel(function.__module__ or "")
        define(self, function, *arguments, **keywords)

    jit.__init__ = noting
    if RELEASE >= _OLDEST:
        import_module(f"{__package__}.driver").install(settings)
    else:
        os.environ["TRITON_INTERPRET"] = "0"  # its own interpreter would call right kernels wrong
        jit.run = triton.runtime.Autotuner.run = _refuse
        triton.runtime.driver.set_active(_NoDriver())


class _NoDriver:
    def get_benchmarker(self) -> Callable[..., NoReturn]:
        return _refuse  # `triton.autotune` asks for it as it decorates

    def __getattr__(self, name: str) -> NoReturn:
        _refuse()


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Skip(f"with no GPU, Triton {triton.__version__} is too old: install {'.'.join(map(str, _OLDEST))} or later")
