"""The backward pass of a PyTorch operation."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, leaf: Any) -> Any:
        return leaf.detach()

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def computed(leaf: Any) -> Any:
    """The same memory as a tensor that is no leaf, and so may be changed in place."""
    return _Computed.apply(leaf)


def backward_pass(
    outputs: Mapping[str, Any], upstream: Mapping[str, Any], inputs: Mapping[str, Any]
) -> Callable[[], dict[str, Any]]:
    """Binds the pass. `inputs` are leaves."""
    used = [name for name in upstream if name in outputs and outputs[name].requires_grad]
    arguments = [outputs[name] for name in used], list(inputs.values()), [upstream[name] for name in used]

    def run() -> dict[str, Any]:
        # On this thread the launches need no hand-over, and keep this thread's settings.
        with torch.autograd.set_multithreading_enabled(False):
            gradients = torch.autograd.grad(*arguments, allow_unused=True) if used else [None] * len(inputs)
        return {f"{name}.grad": gradient for name, gradient in zip(inputs, gradients, strict=True)}

    return run


def saved_by(outputs: Iterable[Any]) -> list[Any]:
    """The tensors that the operation's own autograd functions keep for the backward pass."""
    saved, seen, nodes = [], set(), [getattr(output, "grad_fn", None) for output in outputs]
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            saved += [tensor for tensor in getattr(node, "saved_tensors", ()) if tensor is not None]
            nodes += [following for following, _ in node.next_functions]
    return saved


def upstream_for(output: Any, seed: int) -> Any:
    generator = torch.Generator(output.device).manual_seed(seed)
    drawn = torch.complex64 if output.is_complex() else torch.float32
    return torch.randn(output.shape, generator=generator, device=output.device, dtype=drawn).to(output.dtype)
