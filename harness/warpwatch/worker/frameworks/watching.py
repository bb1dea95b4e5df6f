"""Runs a PyTorch formula in a wider type than it names, and notes its sums and roundings."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from warpwatch.suite.accuracy.tracing import LONGEST_SERIAL_SUM, Trace, across_ties
from warpwatch.suite.formats import Format

# A cast to 8 bits is what a quantiser is for, so it stays.
_NARROW = (torch.float16, torch.bfloat16, torch.float32)
_TIES = {"round": 0.5, "floor": 0.0, "ceil": 0.0, "trunc": 0.0}
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}  # where the left operand is
_REDUCTIONS = {"sum", "nansum", "mean", "var", "std", "var_mean", "std_mean", "logsumexp", "linalg_vector_norm", "prod"}
_ALONG_AN_AXIS = {"_softmax": 1, "_log_softmax": 1, "_safe_softmax": 1, "cumsum": 1, "cumprod": 1, "logcumsumexp": 1}
_ALONG_AN_AXIS |= {"_softmax_backward_data": 2, "_log_softmax_backward_data": 2}
_MOVES = {"_to_copy", "copy", "clone", "cat", "stack", "index", "index_select", "gather", "embedding", "flip", "roll"}
_MOVES |= {"repeat", "constant_pad_nd", "tril", "triu", "_unsafe_view", "slice_backward", "select_backward", "fill"}
_MOVES |= {"amax", "amin", "max", "min", "argmax", "argmin", "sort", "topk", "_local_scalar_dense", "masked_fill"}


class Watching(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, trace: Trace, arithmetic: Format) -> None:
        super().__init__()
        self._trace, self._wide = trace, getattr(torch, arithmetic.name)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default would import the compiler, which takes seconds

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, keywords = operator.overloadpacket.__name__.removesuffix("_"), keywords or {}
        if operator.is_view:
            return operator(*arguments, **keywords)
        if operator._schema.is_mutable:
            result = operator(*arguments, **keywords)
        else:
            arguments, keywords = tree_map(self._widened, (arguments, keywords))
            if name in _TIES and self._trace.tie_width and arguments[0].is_floating_point():
                arguments = (across_ties(self._trace, arguments[0], _TIES[name]), *arguments[1:])
            result = tree_map(self._widened, operator(*arguments, **keywords))
        self._note(operator, name, arguments, result)
        return result

    def _widened(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return self._wide if value in _NARROW else value
        if not isinstance(value, torch.Tensor):
            return value
        if value.dtype == torch.complex64:
            return value.to(self._wide.to_complex())
        return value.to(self._wide) if value.dtype in _NARROW else value

    def _note(self, operator: Any, name: str, arguments: Any, result: Any) -> None:
        trace = self._trace
        trace.has_rounding |= name in _TIES
        if name in ("mul", "div"):
            trace.note_factors(arguments)
        given, made = (_floats(nest) for nest in (arguments, result))
        if not given or not made or torch.Tag.pointwise in operator.tags or name in _MOVES or _is_factory(name):
            return
        if name in _PRODUCTS:
            terms = arguments[_PRODUCTS[name]].shape[-1]
            trace.longest_product = max(trace.longest_product, terms)
        elif name in _ALONG_AN_AXIS:
            terms = given[0].size(arguments[_ALONG_AN_AXIS[name]]) if given[0].ndim else 1
        elif name in _REDUCTIONS:
            terms = given[0].numel() // made[0].numel()
        else:
            # An operator that is not known here may hold any sum that its shapes allow.
            smallest = min(tensor.numel() for tensor in made)
            terms = max(n for tensor in given for n in (*tensor.shape, tensor.numel() // smallest))
        trace.has_reduction = True
        trace.longest = max(trace.longest, terms)
        trace.unseen = max(trace.unseen, min(terms, LONGEST_SERIAL_SUM))


def _floats(nest: Any) -> list[Any]:
    tensors = (leaf for leaf in tree_leaves(nest) if isinstance(leaf, torch.Tensor) and leaf.numel())
    return [tensor for tensor in tensors if tensor.is_floating_point() or tensor.is_complex()]


def _is_factory(name: str) -> bool:
    return name.startswith("new_") or name.endswith("_like")
