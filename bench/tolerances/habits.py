"""Ways in which kernels compute, fair and not, for the operations to share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

FLOAT32, NARROW = ("float32",), ("float16", "bfloat16")


def in_float32(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Widens the inputs, and rounds the result once, as a fused kernel does."""

    def fused(*inputs: Tensor) -> Tensor:
        result = function(*(one.float() if one.is_floating_point() else one for one in inputs))
        return result.to(inputs[0].dtype) if result.is_floating_point() else result

    return fused


def truncating(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The same, but it drops the result's low bits where it should round them."""

    def fused(*inputs: Tensor) -> Tensor:
        result = function(*(one.float() if one.is_floating_point() else one for one in inputs))
        return chop(result, 16 if inputs[0].dtype == torch.bfloat16 else 13).to(inputs[0].dtype)

    return fused


def chop(x: Tensor, bits: int) -> Tensor:
    return (x.contiguous().view(torch.int32) & -(1 << bits)).view(torch.float32)


def tf32(x: Tensor) -> Tensor:
    return chop((x.contiguous().view(torch.int32) + (1 << 12)).view(torch.float32), 13)


def serial_sum(x: Tensor, lanes: int = 1) -> Tensor:
    """Sums the last axis one term after another in each lane, and keeps it. PyTorch's own scans sum in float64."""
    terms = x.cpu().numpy().reshape(*x.shape[:-1], -1, lanes)
    return torch.from_numpy(np.cumsum(terms, -2)[..., -1, :].sum(-1, keepdims=True)).to(x.device)


def tiled_product(a: Tensor, b: Tensor, step: int, accumulator: Any = torch.float32) -> Tensor:
    total = torch.zeros(*a.shape[:-1], b.shape[-1], dtype=accumulator, device=a.device)
    for start in range(0, a.shape[-1], step):
        total = (total.float() + a[..., start : start + step].float() @ b[..., start : start + step, :].float()).to(
            accumulator
        )
    return total.to(a.dtype)


def without_tail(y: Tensor, count: int) -> Tensor:
    """Leaves the last columns as zeros."""
    y = y.clone()
    y[..., -count:] = 0
    return y
