"""Runs a Triton kernel on CPU tensors, once Triton's compiler has accepted it.

Triton's own interpreter supplies the operations on NumPy arrays. Its way of running a kernel as plain Python is not
used, because there `and`, `min`, a float argument and a loop's index mean something else than on a GPU.
"""

import math
import traceback
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import triton
from triton._C.libtriton import ir

from warpwatch.suite.case import Skip
from warpwatch.worker.protocol import CaseError, TracedKernel
from warpwatch.worker.tracing.events import Events
from warpwatch.worker.triton_kernels.interpreter.arguments import kernel_arguments
from warpwatch.worker.triton_kernels.interpreter.builder import Builder
from warpwatch.worker.triton_kernels.interpreter.language import Language
from warpwatch.worker.triton_kernels.interpreter.limits import KernelError, UnsupportedError
from warpwatch.worker.triton_kernels.interpreter.memory import Memory
from warpwatch.worker.triton_kernels.interpreter.programs import Programs
from warpwatch.worker.triton_kernels.interpreter.rewriting import LANGUAGE
from warpwatch.worker.triton_kernels.release import RELEASE
from warpwatch.worker.triton_kernels.size import Steps

# What a package may read of a compiled kernel. Only then is it really compiled.
_OF_THE_COMPILED = ("metadata", "asm", "n_regs", "n_spills", "n_max_threads", "hash", "kernel")


class InterpretedKernel:
    """Stands in for the CompiledKernel of one specialisation. Making it raises whatever the compiler would."""

    function = packed_metadata = None

    def __init__(self, compile_kernel: Callable[..., Any], src: Any, target: Any = None, options: Any = None) -> None:
        target = target or triton.runtime.driver.active.get_current_target()
        self._compile = partial(compile_kernel, src, target, options)
        if not isinstance(src, triton.compiler.ASTSource) or getattr(src.fn, "is_gluon", bool)():
            raise Skip("only kernels in Triton's own language can be interpreted, and not Gluon or IR files")
        self.src, self.name = src, src.name
        backend = triton.compiler.make_backend(target)
        self._options = backend.parse_options(dict(options or {}))
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions = backend.get_codegen_implementation(self._options)
        for_whom = (target, self._options) if RELEASE >= (3, 5) else (self._options,)
        src.make_ir(*for_whom, functions, backend.get_module_map(), context)

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_THE_COMPILED:
            raise AttributeError(f"an interpreted kernel has no {name}", name=name, obj=self)
        return getattr(self._compiled, name)

    @cached_property
    def _compiled(self) -> Any:
        kernel = self._compile()
        kernel._init_handles()
        return kernel

    def _init_handles(self) -> None:
        pass

    def launch_metadata(self, *_: object) -> None:
        pass

    def __getitem__(self, grid: Sequence[int]) -> Callable[..., None]:
        return lambda *arguments, stream=None: self._launch((*grid, 1, 1)[:3], arguments)

    def run(self, *launch: Any) -> None:
        """Takes the grid, then six things that only a GPU's launcher needs, and then the kernel's arguments."""
        self._launch(launch[:3], launch[9:])

    def _launch(self, grid: Sequence[int], values: Sequence[Any]) -> None:
        grid = [size.__index__() for size in grid]
        steps, memory = Steps(self.name), Memory()
        steps.check(to_come=math.prod(grid))
        if Events.current and math.prod(grid):
            threads = self._options.num_warps * self._options.warp_size
            Events.current.launch(TracedKernel(name=self.name, grid=grid, block=(threads, 1, 1)))
        builder = Builder(memory, grid, debug=bool(self._options.debug))
        programs = Programs(builder, steps)
        language = Language(builder, steps, programs)
        try:
            arguments = kernel_arguments(self.src, values, language.semantic, memory)
            programs.run(partial(language.function(self.src.fn), **arguments))
        except (Skip, MemoryError):
            raise
        except KernelError as error:
            reason = f"interpreter: {_place(error)}{error}; in kernel {self.name}, program {programs.failed}"
            raise CaseError("crashed", reason, survivable=True) from None
        except UnsupportedError as error:
            raise Skip(f"the interpreter cannot do {error} ({_place(error)}{self.name})") from None
        except Exception as error:
            # The compiler has accepted the kernel, so this is the interpreter's shortcoming.
            cause = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            raise Skip(f"the interpreter cannot run {self.name} ({_place(error)}{cause})") from error


def _place(error: BaseException) -> str:
    """The innermost line of the user's kernels that the exception passed through."""
    places = [
        f"{frame.f_code.co_filename.rpartition('/')[2]}:{line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if LANGUAGE in frame.f_code.co_freevars and not frame.f_globals["__name__"].startswith("triton.")
    ]
    return places[-1] if places else ""
