"""What PyTorch keeps once for a process, by name: operators, Dynamo's modules and its settings."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from types import FrameType
from typing import Any

from warpwatch.worker.origins import is_of_the_project

_FLAGS = (
    "get_default_dtype()",
    "get_default_device()",
    "get_num_threads()",
    "is_grad_enabled()",
    "is_inference_mode_enabled()",
    "is_anomaly_enabled()",
    "is_autocast_enabled()",
    "are_deterministic_algorithms_enabled()",
    "get_float32_matmul_precision()",
    "_C._len_torch_function_stack()",
    "_C._len_torch_dispatch_stack()",
    "backends.fp32_precision",
    "backends.cuda.matmul.fp32_precision",
    "backends.cuda.matmul.allow_tf32",
    "backends.cuda.matmul.allow_fp16_accumulation",
    "backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
    "backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    "backends.cuda.preferred_blas_library()",
    "backends.cuda.preferred_linalg_library()",
    "backends.cuda.flash_sdp_enabled()",
    "backends.cuda.mem_efficient_sdp_enabled()",
    "backends.cuda.math_sdp_enabled()",
    "backends.cuda.cudnn_sdp_enabled()",
    "backends.cudnn.enabled",
    "backends.cudnn.benchmark",
    "backends.cudnn.deterministic",
    "backends.cudnn.allow_tf32",
    "backends.cudnn.conv.fp32_precision",
    "backends.mkldnn.enabled",
)


class Operators:
    """Notes the operators that the project registers. PyTorch and other packages register theirs at any time too."""

    def __init__(self) -> None:
        self._namespaces: list[str] = []
        self._is_watching = False
        self._watch()
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Finds nothing. PyTorch imports more after `torch.library`, so this comes before the project can use that."""
        self._watch()

    def hazards(self) -> Iterator[str]:
        for namespace in self._namespaces:
            yield f"it registers an operator in torch.ops.{namespace}, and a process has one of each name"

    def _watch(self) -> None:
        if not self._is_watching and (library := getattr(sys.modules.get("torch.library"), "Library", None)):
            self._is_watching = True
            for name in ("define", "impl", "fallback"):
                setattr(library, name, self._noting(getattr(library, name)))

    def _noting(self, register: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(register)
        def noted(library: Any, *arguments: Any, **keywords: Any) -> Any:
            frame: FrameType | None = sys._getframe(1)
            while frame and not is_of_the_project(frame.f_code.co_filename):
                # What another package does as it is imported is its own.
                frame = None if frame.f_code.co_name == "<module>" else frame.f_back
            if frame:
                self._namespaces.append(library.ns)
            return register(library, *arguments, **keywords)

        return noted


def dynamo_hazards() -> Iterator[str]:
    # Dynamo remembers modules by name, so it would take one revision's globals for the other's.
    if (frames := sys.modules.get("torch._dynamo.convert_frame")) and frames.FRAME_COUNTER:
        yield "it uses torch.compile, which keeps one module of each name"


def pytorch_settings() -> Iterator[tuple[str, Any]]:
    for flag in _FLAGS if "torch" in sys.modules else ():
        try:
            value: Any = sys.modules["torch"]
            for word in flag.removesuffix("()").split("."):
                value = getattr(value, word)
            yield f"torch.{flag}", str(value() if flag.endswith("()") else value)
        except (AttributeError, RuntimeError):  # a release lacks it, or refuses it once a newer flag has been set
            yield f"torch.{flag}", None
