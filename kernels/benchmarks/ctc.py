"""The CTC loss and its gradient, beside both of PyTorch's paths."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from warpwatch import Case, Input, Kernel, Library, Output, Reference, Skip, Work, Workspace, rival

from .ctc_math import Alignment, Array

_AWKWARD: list[dict[str, Any]] = [
    {"frames": 37, "samples": 3, "labels": 9, "alphabet": 28},
    {"frames": 21, "samples": 9, "labels": 12, "alphabet": 3, "ragged": True, "blank": 2},
    {"frames": 19, "samples": 6, "labels": 5, "alphabet": 7, "ragged": True, "blank": 3, "scaled": True, "offset": 1},
    {"frames": 90, "samples": 2, "labels": 70, "alphabet": 131, "blank": 130},
    {"frames": 9, "samples": 4, "labels": 3, "alphabet": 5, "u": "saturated"},
    {"frames": 12, "samples": 4, "labels": 4, "alphabet": 6, "u": "underflowing"},
    {"frames": 6, "samples": 3, "labels": 2, "alphabet": 5, "u": "nan"},
    {"frames": 5, "samples": 2, "labels": 0, "alphabet": 4},
    {"frames": 1, "samples": 3, "labels": 1, "alphabet": 2},
    {"frames": 4, "samples": 0, "labels": 2, "alphabet": 5},
    {"frames": 3, "samples": 2, "labels": 2, "alphabet": 1300},
    {"frames": 2, "samples": 1, "labels": 1, "alphabet": 17001},
    {"frames": 17, "samples": 5, "labels": 6, "alphabet": 9, "ragged": True, "cost_only": True},
]


class _Batch(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int64) for name in ("frames", "samples", "alphabet", "blank")),
        *((name, ctypes.c_int64) for name in ("longest_label", "label_count", "element_bytes")),
        *((name, ctypes.c_void_p) for name in ("labels", "label_starts", "input_lengths")),
    ]


def batch_argument(case: Case, labels: Any, label_starts: Any, input_lengths: Any) -> Any:
    """A pointer to a `kernels_ctc_batch`."""
    sizes = case.frames, case.samples, case.alphabet, case.get("blank", 0), case.labels, labels.size
    addresses = (
        array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
        for array in (labels, label_starts, input_lengths)
    )
    return ctypes.pointer(_Batch(*sizes, np.dtype(case.dtype).itemsize, *addresses))


def workspace_bytes(lib: Library, batch: Any) -> int:
    size = ctypes.c_int64()
    lib.kernels_ctc_workspace(batch, ctypes.byref(size))
    return size.value


def _alignment(case: Case, rng: np.random.Generator) -> Alignment:
    """A ragged batch has an empty label, one that just fits its frames, and one that misses by a frame."""
    blank, ragged = case.get("blank", 0), case.get("ragged")
    lengths, frames = np.full(case.samples, case.labels), np.full(case.samples, case.frames)
    if ragged:
        lengths[1:], frames[1:] = rng.integers(1, case.labels + 1, case.samples - 1), rng.integers(1, frames[1:] + 1)
        lengths[1:4] = 0, 4, 4
    starts = np.concatenate([[0], np.cumsum(lengths)])
    labels = rng.integers(case.alphabet - 1, size=starts[-1])
    labels += labels >= blank
    if ragged:
        for n, spare in ((2, 0), (3, -1)):
            own = labels[starts[n] : starts[n + 1]]
            own[2] = own[1]
            frames[n] = len(own) + np.count_nonzero(own[1:] == own[:-1]) + spare
    return Alignment(labels.astype(np.int32), starts.astype(np.int32), frames.astype(np.int32), blank)


def _activations(case: Case, alignment: Alignment, rng: np.random.Generator) -> Array:
    u = rng.standard_normal((case.frames, case.samples, case.alphabet), case.dtype)
    if case.get("u") == "saturated":
        # Every other sample is sure of one of its alignments, so that each sum on its way rounds to 1.
        for n in range(0, case.samples, 2):
            path = np.full(case.frames, alignment.blank)
            path[1 : 2 * case.labels : 2] = alignment.labels[n * case.labels : (n + 1) * case.labels]
            u[np.arange(case.frames), n, path] += 60
    elif case.get("u") == "underflowing":
        u[:, 1:] *= 500
        u[3, 0, :-1] = -np.inf
    elif case.get("u") == "nan":
        u[2, 1, 3] = np.nan
    return u


class Loss(Kernel):
    library = "libctc.so"
    error_function = "kernels_last_error"
    skip_codes = (2,)
    gradients = {"gradient": "activations"}
    cases = [
        Case(dtype="float32", frames=150, samples=64, labels=40, alphabet=28, emulate=False),
        Case(dtype="float32", frames=150, samples=64, labels=20, alphabet=5000),
        Case(dtype="float32", frames=400, samples=16, labels=100, alphabet=1023),
        Case(dtype="float64", frames=150, samples=64, labels=40, alphabet=28, emulate=False),
        Case(dtype="float32", frames=730, samples=1, labels=650, alphabet=30, timed=False, emulate=True),
        Case(dtype="float64", frames=730, samples=1, labels=650, alphabet=30, timed=False, emulate=False),
        *(Case(dtype=dtype, **shape, timed=False) for dtype in ("float32", "float64") for shape in _AWKWARD),
    ]

    def arrays(self, case: Case, rng: np.random.Generator) -> dict[str, Any]:
        alignment, offset = _alignment(case, rng), case.get("offset", 0)
        u = _activations(case, alignment, rng)
        lists = {name: getattr(alignment, name) for name in ("labels", "label_starts", "input_lengths")}
        return lists | {
            "activations": Input(u, offset=offset),
            "cost_gradient": Input(rng.uniform(-1, 1, case.samples), case.dtype) if case.get("scaled") else None,
            "costs": Output(case.samples, case.dtype, offset=offset),
            "gradient": None if case.get("cost_only") else Output(u.shape, case.dtype, offset=offset),
            "workspace": Workspace(lambda lib: workspace_bytes(lib, batch_argument(case, **lists))),
        }

    def launch(self, lib: Library, case: Case, activations: Any, cost_gradient: Any, **arrays: Any) -> None:
        batch = batch_argument(case, arrays["labels"], arrays["label_starts"], arrays["input_lengths"])
        results = arrays["costs"], arrays["gradient"], arrays["workspace"]
        lib.kernels_ctc_loss(batch, activations, cost_gradient, case.get("scaled", False), *results, lib.stream)

    def reference(self, case: Case, activations: Array, **inputs: Any) -> Reference | dict[str, Reference]:
        alignment, scales = _read(case, **inputs)
        if case.get("cost_only"):
            return alignment.costs(activations, case.dtype)
        return alignment.costs_and_gradient(activations, case.dtype, scales)

    def objective(self, case: Case, activations: Array, **inputs: Any) -> float | None:
        # Where p is floored the cost is flat, but the gradient still follows the formula.
        if case.get("u") or case.frames > 40:
            return None
        alignment, scales = _read(case, **inputs)
        return float(scales @ alignment.costs(activations, case.dtype).value)

    def work(self, case: Case) -> Work:
        rows, passes = case.frames * case.samples, 1 if case.get("cost_only") else 2
        flops = rows * (5 * case.alphabet + passes * 3 * (2 * case.labels + 1))
        return Work(flops, passes * rows * case.alphabet * np.dtype(case.dtype).itemsize, case.dtype)

    @rival("PyTorch")
    def native(self, case: Case, activations: Any, labels: Any) -> Callable[[], None]:
        return _pytorch(case, activations, labels, cudnn=False)

    @rival("PyTorch with cuDNN")
    def cudnn(self, case: Case, activations: Any, labels: Any) -> Callable[[], None]:
        return _pytorch(case, activations, labels, cudnn=True)


def _read(
    case: Case, labels: Array, label_starts: Array, input_lengths: Array, cost_gradient: Array | None, **_: Any
) -> tuple[Alignment, Array]:
    """The alignment, and each sample's factor on the gradient. A scaled case also has norm_by_times."""
    scales = np.ones(case.samples) if cost_gradient is None else cost_gradient / input_lengths
    return Alignment(labels, label_starts, input_lengths, case.get("blank", 0)), scales


def _pytorch(case: Case, activations: Any, labels: Any, *, cudnn: bool) -> Callable[[], None]:
    """Log-softmax, loss and backward. PyTorch chooses cuDNN for int32 labels on the host."""
    import torch

    u = torch.from_dlpack(activations).requires_grad_()
    targets = torch.from_dlpack(labels).cpu() if cudnn else torch.from_dlpack(labels).long()
    lengths = [case.frames] * case.samples, [case.labels] * case.samples
    if cudnn and not torch._use_cudnn_ctc_loss(u, targets, *lengths, 0):
        raise Skip("PyTorch does not use cuDNN for this case")
    ones = torch.ones(case.samples, dtype=u.dtype, device=u.device)

    def step() -> None:
        # The function under torch.nn.functional.ctc_loss; 0 is the blank, and 0 again means no reduction.
        costs = torch.ctc_loss(torch.log_softmax(u, dim=2), targets, *lengths, 0, 0)
        torch.autograd.grad(costs, u, ones)

    return step
