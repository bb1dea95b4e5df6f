"""Tells the exceptions that only say that there is no GPU here from those that say that the code is broken."""

import ast
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from types import SimpleNamespace

from warpwatch.suite.case import Skip
from warpwatch.worker.protocol import SETTINGS_VARIABLE, CaseError, Settings
from warpwatch.worker.triton_kernels.defined import has_kernels

# What to install for each module that only a machine with a GPU is likely to have.
_GPU_MODULES = {
    "cupyx": "CuPy",
    "cuda": "cuda-python",
    "cutlass": "nvidia-cutlass-dsl",
    "hip": "hip-python",
    "pynvml": "nvidia-ml-py",
    "flash_attn": "flash-attn",
    "flashinfer": "flashinfer-python",
    "transformer_engine": "transformer-engine",
    **{name: name for name in ("pycuda", "numba", "tensorrt", "cudf", "rmm", "amdsmi", "aiter", "apex", "xformers")},
}
# With no GPU, these can do nothing.
_ONLY_FOR_A_GPU = ("torch.cuda", "numba.cuda", "cupy", "cupy_backends", "pycuda", "cuda", "hip", "pynvml", "amdsmi")
_GPU_LIBRARY = re.compile(
    r"\b(lib(?:cu(?:da|dart|blas|dnn|fft|rand|solver|sparse)|nv|nccl|amdhip|hip|hsa|roc|rccl|(?:c10|torch)_(?:cuda|hip))"
    r"[\w.-]*): cannot open shared object file"
)
_REASON = "warpwatch_reason"
_NOT_THE_USERS = {
    "warpwatch",
    "torch",
    "triton",
    "asv_runner",
    "_pytest",
    "pluggy",
    "__main__",
    *sys.stdlib_module_names,
}
_state = SimpleNamespace(has_tensor_for_a_gpu=False)


def asks_for_a_gpu(what: str) -> Skip:
    return Skip(f"it asks for a GPU, and this cell has none: {what}{_place_of_the_asking()}")


def note_tensor_for_a_gpu(is_noted: bool = True) -> None:
    """Notes that the case has a tensor on the CPU that it asked to have on a GPU. Each case starts without."""
    _state.has_tensor_for_a_gpu = is_noted


def _place_of_the_asking() -> str:
    for frame, line in traceback.walk_stack(None):
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in _NOT_THE_USERS:
            return f" ({module}, line {line})"
    return ""


def blame_kernel(error: BaseException, reason: str) -> None:
    """Marks one of Triton's exceptions as a kernel's fault. It keeps its type, since packages catch it."""
    setattr(error, _REASON, reason)


def kernel_fault(error: BaseException) -> str:
    return next(filter(None, (getattr(cause, _REASON, "") for cause in causes(error))), "")


def explained(error: BaseException) -> CaseError | None:
    """What the exception means, if it is a Triton kernel's fault or comes of having no GPU."""
    has_no_gpu = SETTINGS_VARIABLE in os.environ and Settings.from_environment().mode in ("emulated", "compiled")
    if not has_no_gpu or isinstance(error, Skip | CaseError):
        return None
    if reason := kernel_fault(error):
        return CaseError("crashed", reason, str(error), survivable=True)
    for cause in causes(error):
        if lack := _missing_part(cause):
            return CaseError("skipped", lack)
    is_failed_check = isinstance(error.__cause__ or error.__context__, AssertionError)
    if _state.has_tensor_for_a_gpu and type(error) in (RuntimeError, NotImplementedError) and not is_failed_check:
        # An extension or an operator may refuse the CPU's tensor in any words.
        said = str(error).strip().partition("\n")[0]
        return CaseError("skipped", str(asks_for_a_gpu(f'with its tensors for "cuda" on the CPU, it raises: {said}')))
    return CaseError("skipped", str(asks_for_a_gpu(test))) if (test := _failed_device_test(error)) else None


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and then those that it was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _missing_part(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in _GPU_MODULES:
        return f"{error.name} is not installed where the benchmarks run: install {_GPU_MODULES[error.name]}"
    # The loader has no other way to say which library it missed.
    if isinstance(error, ImportError | OSError) and (library := _GPU_LIBRARY.search(str(error))):
        return f"{library[1]} is not on this machine: install the GPU's driver and runtime libraries"
    if isinstance(error, AttributeError) and _stands_in(error.obj):
        return str(asks_for_a_gpu(f"it reads {error.name}"))
    for frame, _ in list(traceback.walk_tb(error.__traceback__))[-1:]:
        module = f"{frame.f_globals.get('__name__')}."
        is_dummy = module == "torch._utils." and frame.f_code.co_name == "err_fn"  # a class that a CPU build lacks
        if is_dummy or any(module.startswith(f"{name}.") for name in _ONLY_FOR_A_GPU):
            return str(asks_for_a_gpu(f"{type(error).__name__}: {error}".partition("\n")[0]))
    return ""


def _stands_in(owner: object) -> bool:
    """Whether this is one of our stand-ins, or the part of PyTorch that lacks names in a build for the CPU."""
    return type(owner).__module__.startswith(f"{__package__}.") or owner is sys.modules.get("torch._C", NotImplemented)


def _failed_device_test(error: BaseException) -> str:
    """The condition of the `assert` or the `if` that raised, if all that it can have refused is the CPU."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return ""
    line = frames[-1].lineno or 0
    try:
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(frames[-1].filename)))))
    except SyntaxError:
        return ""
    tests = [node.test for node in nodes if isinstance(node, ast.Assert) and _holds(node, line)]
    for node in (node for node in nodes if isinstance(node, ast.If)):
        if any(isinstance(inner, ast.Raise) and _holds(inner, line) for inner in (*node.body, *node.orelse)):
            tests.append(node.test)
    return next((ast.unparse(test) for test in tests if any(map(_is_device_test, ast.walk(test)))), "")


def _holds(statement: ast.stmt, line: int) -> bool:
    return statement.lineno <= line <= (statement.end_lineno or 0)


def _is_device_test(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        words = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
        return "cuda" in words and "cpu" not in words and "device" in ast.unparse(node)
    if isinstance(node, ast.Attribute) and node.attr == "is_cuda":
        return not has_kernels()  # with Triton kernels it is true
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("cuda.is_available", "cuda.device_count"))
