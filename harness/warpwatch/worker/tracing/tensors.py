"""Counts what PyTorch's operators would allocate and wait for on a GPU, while their tensors are on the CPU."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from warpwatch.worker.tracing.events import Events

# The host needs the values, for the result itself or for its shape.
_WAITING = {"_local_scalar_dense", "equal", "allclose", "nonzero", "masked_select", "bincount"}
_WAITING |= {"_unique", "_unique2", "unique_dim", "unique_consecutive"}
_MAKES_FROM_PYTHON = ("lift_fresh", "lift_fresh_copy")
_ONLY_ALLOCATING = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "resize_"}
# These outlast a launch, since the next one may free or read what it has made.
_counted: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()
_on_the_host: "weakref.WeakSet[Any]" = weakref.WeakSet()


@contextmanager
def counting_tensors(events: Events) -> Iterator[None]:
    """Every tensor is taken for the GPU's, but those made only from Python's numbers or by `cpu()`."""
    with _Copies(events), _Operators(events):
        yield


class _Copies(TorchFunctionMode):  # type: ignore[misc]
    """These run no operator for a tensor that is on the CPU already."""

    def __init__(self, events: Events) -> None:
        super().__init__()
        self._events = events

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if function in (torch.Tensor.cpu, torch.Tensor.tolist) and _device_storages(arguments[0]):
            self._events.wait()
            self._events.has_uncounted_kernels = True
            with _disable_current_modes():
                arguments = (arguments[0].clone(), *arguments[1:])
            _on_the_host.update(_storages(arguments[0]))
        return function(*arguments, **(keywords or {}))


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, events: Events) -> None:
        super().__init__()
        self._events = events

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the default would import the compiler, which takes seconds

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name, given = operator.overloadpacket.__name__, _storages((arguments, keywords))
        result = operator(*arguments, **(keywords or {}))
        if name in _MAKES_FROM_PYTHON or (given and not _device_storages((arguments, keywords))):
            _on_the_host.update(_storages(result))
            return result
        if name in _WAITING or (name == "index" and _has_a_mask(arguments[1])):
            self._events.wait()
        self._events.has_uncounted_kernels |= not operator.is_view and name not in _ONLY_ALLOCATING
        for storage in _storages(result):
            if storage in _counted or storage not in given:
                _count(storage)
        return result


def _count(storage: Any) -> None:
    """Notes a new storage, or what one has grown by."""
    if (more := storage.nbytes() - _counted.get(storage, 0)) > 0:
        block, _counted[storage] = object(), storage.nbytes()
        _note(block, more)
        weakref.finalize(storage, _note, block, -more)


def _note(block: object, change: int) -> None:
    if Events.current:
        Events.current.memory(block, change)


def _storages(nest: Any) -> set[Any]:
    tensors = (leaf for leaf in tree_leaves(nest) if isinstance(leaf, torch.Tensor))
    return {tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided}


def _device_storages(nest: Any) -> set[Any]:
    return {storage for storage in _storages(nest) if storage not in _on_the_host}


def _has_a_mask(indices: Any) -> bool:
    return any(index is not None and index.dtype == torch.bool and _device_storages(index) for index in indices)
