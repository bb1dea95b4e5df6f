"""Stands in for Triton's active driver, so that Triton takes the cell's architecture for the machine's GPU."""

import traceback
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import OutOfResources

from warpwatch.suite.case import Skip
from warpwatch.worker.protocol import Settings
from warpwatch.worker.triton_kernels import autotuning, compiling
from warpwatch.worker.triton_kernels.no_gpu import asks_for_a_gpu, blame_kernel, causes
from warpwatch.worker.triton_kernels.target import MOST_THREADS, PROCESSORS, REGISTERS, Target

_NOMINAL_REGISTERS = 32
_UNITS = {"shared memory": "bytes of shared memory", "tensor memory": "columns of tensor memory"}


class Driver:
    """It is its own `utils`. A kernel that it loads stays as its bytes, and a launch only notes them."""

    def __init__(self, target: Target) -> None:
        self._target, self.utils = target, self

    def get_current_target(self) -> Any:
        target = self._target
        if target.is_amd:
            return GPUTarget("hip", target.name, target.warp_size)
        return GPUTarget("cuda", int(target.name.removeprefix("sm_")), target.warp_size)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return self._target.capability

    def get_active_torch_device(self) -> Any:
        return import_module("torch").device("cpu")

    def get_benchmarker(self) -> Callable[..., NoReturn]:
        return self.get_device_interface

    def get_device_interface(self, *_: object, **__: object) -> NoReturn:
        raise asks_for_a_gpu("it times kernels through Triton")

    get_empty_cache_for_benchmark = get_device_interface

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        return {
            "arch": self._target.name,
            "warpSize": self._target.warp_size,
            "max_shared_mem": self._target.shared_bytes,
            "max_num_regs": REGISTERS,
            "max_threads_per_sm": 2 * MOST_THREADS,
            "multiprocessor_count": PROCESSORS,
        }

    def load_binary(self, name: str, binary: bytes, *_: object) -> tuple[object, ...]:
        return name, binary, _NOMINAL_REGISTERS, 0, MOST_THREADS

    def unload_module(self, module: object) -> None:
        pass

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return lambda x, y, z, stream, binary, *_: compiling.note_launch(source.name, metadata, binary)


def install(settings: Settings) -> None:
    target = Target(settings.arch)
    triton.runtime.driver.set_active(Driver(target))
    autotuning.install(every_configuration=settings.mode == "compiled")
    compile_kernel = triton.compiler.compile
    if settings.mode == "emulated":
        compile_kernel = partial(import_module(f"{__package__}.interpreter").InterpretedKernel, compile_kernel)
    triton.compile = triton.compiler.compile = partial(_naming_faults, compile_kernel, target)
    _name_what_does_not_fit(target)


def _naming_faults(compile_kernel: Callable[..., Any], cell: Target, src: Any, *arguments: Any, **options: Any) -> Any:
    try:
        return compile_kernel(src, *arguments, **options)
    except (Skip, OSError):
        raise
    except Exception as error:
        if traceback.extract_tb(error.__traceback__)[-1].filename.startswith(str(Path(__file__).parent)):
            raise Skip(f"Warpwatch does not know how to call Triton {triton.__version__}: {error}") from error
        if not isinstance(error, triton.CompilationError) and not _can_target(compile_kernel):
            advice = "use another release of it, or exclude the cell"
            raise Skip(f"Triton {triton.__version__} cannot target {cell.name}: {advice}") from error
        blame_kernel(error, f"{_described(src)} does not compile for {cell.name}: {_cause(error)}")
        raise


def _empty_kernel() -> None:
    pass


@cache
def _can_target(compile_kernel: Callable[..., Any]) -> bool:
    """If not even an empty kernel compiles, the fault is not the user's."""
    try:
        compile_kernel(triton.compiler.ASTSource(triton.jit(_empty_kernel), {}))
    except Exception:
        return False
    return True


def _name_what_does_not_fit(target: Target) -> None:
    """Triton itself holds a kernel against the limits, as it loads it."""
    load = triton.compiler.CompiledKernel._init_handles

    def loading(kernel: Any) -> None:
        try:
            load(kernel)
        except OutOfResources as error:
            unit = "bytes of LDS" if target.is_amd and error.name == "shared memory" else _UNITS.get(error.name)
            numbers = f"it needs {error.required:,} {unit or error.name}, and the limit is {error.limit:,}"
            options = f"num_warps={kernel.metadata.num_warps}, num_stages={kernel.metadata.num_stages}"
            blame_kernel(error, f"{_described(kernel.src)} no longer fits {target.name}: with {options} {numbers}")
            kernel.module = kernel._run = None  # so that the next launch is refused in the same words
            raise

    triton.compiler.CompiledKernel._init_handles = loading


def _described(source: Any) -> str:
    """A kernel's name, with those of its constant parameters that are numbers."""
    if not isinstance(source, triton.compiler.ASTSource):
        return str(source)
    constants = ((source.fn.params[path[0]], value) for path, value in source.constants.items())
    sizes = [f"{param.name}={value}" for param, value in constants if param.is_constexpr and type(value) is int]
    return f"{source.name}[{', '.join(sizes)}]" if sizes else str(source.name)


def _cause(error: BaseException) -> str:
    """The innermost words. Those around them quote the source of each function on the way."""
    texts = (getattr(cause, "error_message", None) or str(cause) for cause in causes(error))
    lines = [text.strip() for text in texts if text.strip()][-1:] or [type(error).__name__]
    return " ".join(lines[0].split())[:400]
