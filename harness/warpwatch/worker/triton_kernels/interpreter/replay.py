"""Checks the types of each operation once. Which steps it takes follows from its types and constants alone."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import TensorHandle

from warpwatch.worker.triton_kernels.interpreter.builder import Builder
from warpwatch.worker.triton_kernels.interpreter.tensors import with_handle


class _Slot(int):
    """Stands for a handle: the operation's tensors are counted first, and then the results of its steps."""


@dataclass
class _Recording:
    builder: Builder
    handles: list[Any]
    steps: list[tuple[Callable[..., Any], list[Any]]] = field(default_factory=list)
    can_replay: bool = True

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.builder, name)
        if not callable(member):
            return member

        def step(*arguments: Any, **keywords: Any) -> Any:
            result = member(*arguments, **keywords)
            self.can_replay &= not keywords and not any(map(_holds_handles, arguments))
            self.can_replay &= result is None or isinstance(result, TensorHandle | tl.dtype)
            if isinstance(result, TensorHandle) or any(isinstance(one, TensorHandle) for one in arguments):
                self.steps.append((member, list(map(self.slot, arguments))))
                self.handles.append(result)
            return result

        return step

    def slot(self, value: Any) -> Any:
        if not isinstance(value, TensorHandle):
            return value
        slot = next((index for index, handle in enumerate(self.handles) if handle is value), None)
        self.can_replay &= slot is not None
        return _Slot(slot or 0)


class Replay:
    def __init__(self, builder: Builder) -> None:
        self._builder, self.semantic = builder, TritonSemantic(builder)
        self._known: dict[Hashable, tuple[Any, Any, Any]] = {}

    def call(self, builtin: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        values = (*arguments, *keywords.values())
        try:
            key = (builtin, *keywords, *map(_kind, values))
        except TypeError:
            return builtin(*arguments, **keywords, _semantic=self.semantic)
        if key not in self._known:
            return self._record(key, builtin, arguments, keywords)
        steps, model, slot = self._known[key]
        handles = [value.handle for value in values if type(value) is tl.tensor]
        for step, operands in steps:
            handles.append(step(*[handles[one] if type(one) is _Slot else one for one in operands]))
        return with_handle(model, handles[slot]) if type(slot) is _Slot else model

    def _record(
        self, key: Hashable, builtin: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        # Each gets a handle of its own, or what is learnt from x * x would be repeated for x * y.
        values = [
            with_handle(v, copy(v.handle)) if type(v) is tl.tensor else v for v in (*arguments, *keywords.values())
        ]
        recording = _Recording(self._builder, [value.handle for value in values if type(value) is tl.tensor])
        named = dict(zip(keywords, values[len(arguments) :], strict=True))
        result = builtin(*values[: len(arguments)], **named, _semantic=TritonSemantic(recording))
        if result is None or type(result) is tl.tensor:
            slot = recording.slot(getattr(result, "handle", None))
            if recording.can_replay:
                self._known[key] = (recording.steps, result, slot)
        return result


def _kind(value: Any) -> Hashable:
    """All that the compiler knows of a value. It raises TypeError for one that is too intricate."""
    kind = type(value)
    if kind is tl.tensor and type(value.handle) is TensorHandle:
        return value.dtype.name, value.handle.data.shape, type(value.type) is tl.block_type
    if kind is tl.constexpr:
        return _kind(value.value)
    if kind in (tuple, list, tl.tuple) and not any(type(member) is tl.tensor for member in value):
        return tuple(map(_kind, value))
    if value is None or isinstance(value, int | float | str | slice | tl.dtype):
        return repr(value)
    raise TypeError


def _holds_handles(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(member, TensorHandle) for member in value)
