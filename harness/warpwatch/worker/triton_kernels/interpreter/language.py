"""What each of Python's operations means in a kernel, as Triton's code generator has it."""

import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import TensorHandle
from triton.runtime.jit import JITFunction

from warpwatch.worker.triton_kernels.interpreter import libdevice, reductions
from warpwatch.worker.triton_kernels.interpreter.builder import Builder
from warpwatch.worker.triton_kernels.interpreter.floats import values_of
from warpwatch.worker.triton_kernels.interpreter.programs import Programs
from warpwatch.worker.triton_kernels.interpreter.replay import Replay
from warpwatch.worker.triton_kernels.interpreter.rewriting import rewritten
from warpwatch.worker.triton_kernels.interpreter.tensors import tensor_of
from warpwatch.worker.triton_kernels.size import Steps

_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv", "Mod": "mod"}
_BITWISE = {"LShift": "lshift", "RShift": "rshift", "BitAnd": "and", "BitOr": "or", "BitXor": "xor"}
_COMPARING = {"Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge", "Eq": "eq", "NotEq": "ne"}
_METHODS = {**_ARITHMETIC, **_BITWISE, **_COMPARING, "Pow": "pow", "USub": "neg", "UAdd": "pos", "Invert": "invert"}
_METHODS |= {"Not": "not"}
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {"Is": operator.is_, "IsNot": operator.is_not, "Not": operator.not_}
_ON_CONSTANTS |= {name: getattr(operator, f"__{method}__") for name, method in _METHODS.items() if name != "Not"}
_ON_CONSTANTS |= {"In": lambda one, many: one in many, "NotIn": lambda one, many: one not in many}
_ROUNDS_A_TURN = 256
# These tell the compiler something, or are its to do.
_HINTS = ("multiple_of", "max_contiguous", "max_constancy", "condition")
_OF_THE_COMPILER = ("static_assert", "static_print", "device_print")


def plain(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


class Language:
    """Triton's builtins take it as their `_generator`."""

    def __init__(self, builder: Builder, steps: Steps, programs: Programs) -> None:
        self._replay, self._builder, self.steps, self._programs = Replay(builder), builder, steps, programs
        self.semantic = self._replay.semantic
        self._functions: dict[int, Callable[..., Any]] = {}
        self._own: dict[Any, Callable[..., Any]] = {
            range: self._range,
            tl.range: self._range,
            tl.static_range: _static_range,
            min: partial(self._extreme, min, tl.minimum),
            max: partial(self._extreme, max, tl.maximum),
            print: _nothing,
            tl.reduce: partial(reductions.reduce, self),
            tl.associative_scan: partial(reductions.scan, self),
            tl.core._reduce_with_indices: partial(reductions.reduce_with_indices, self),
            **{getattr(tl, name): _first for name in _HINTS if hasattr(tl, name)},
            **{getattr(tl, name): _nothing for name in _OF_THE_COMPILER},
        }

    def function(self, kernel: Any) -> Callable[..., Any]:
        if id(kernel) not in self._functions:
            self._functions[id(kernel)] = rewritten(kernel, self)
        return self._functions[id(kernel)]

    def call_JitFunction(self, kernel: Any, args: Any, kwargs: Any) -> Any:
        return self.function(kernel)(*args, **kwargs)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        function = plain(function)
        if isinstance(function, JITFunction):
            return self.function(function)(*arguments, **keywords)
        if isinstance(function, _Method):
            return self.call(function.function, function.owner, *arguments, **keywords)
        if own := self._own.get(function):
            return own(*arguments, **keywords)
        if libdevice.holds(function):
            return self._counted(libdevice.call(self.semantic, function.__name__, *arguments, *keywords.values()))
        if not tl.core.is_builtin(function):
            return function(*map(plain, arguments), **keywords)
        if inspect.ismethod(function):
            function, arguments = function.__func__, (function.__self__, *arguments)
        wanted = _parameters(function)
        if "_semantic" in wanted and "_generator" not in wanted:
            return self._counted(self._replay.call(function, arguments, keywords))
        keywords |= {"_semantic": self.semantic} if "_semantic" in wanted else {}
        keywords |= {"_generator": self} if "_generator" in wanted else {}
        return self._counted(function(*arguments, **keywords))

    def attribute(self, owner: Any, name: str) -> Any:
        if name == "value" and not hasattr(owner, name):
            return owner  # a constant, which the compiler would have wrapped
        owner = owner if name in ("value", "type") else plain(owner)
        if isinstance(owner, tl.tensor) and name == "T":
            return self.semantic.permute(owner, (1, 0))
        if isinstance(owner, tl.tensor) and name in ("reduce", "associative_scan"):
            return _Method(getattr(tl, name), owner)
        found = getattr(owner, name)
        is_method = isinstance(found, JITFunction) and isinstance(owner, tl.core.base_value)
        return _Method(found, owner) if is_method else found

    def item(self, owner: Any, index: Any) -> Any:
        owner = plain(owner)
        if isinstance(owner, tl.tensor):
            return self._operator("getitem", owner, list(index) if isinstance(index, tuple) else index)
        return owner[plain(index)]

    def binary(self, name: str, left: Any, right: Any) -> Any:
        left, right = plain(left), plain(right)
        if name in _METHODS and isinstance(left, tl.tensor):
            return self._operator(_METHODS[name], left, right)
        if name in _METHODS and isinstance(right, tl.tensor):
            return self._operator(f"r{_METHODS[name]}", right, left)
        return _ON_CONSTANTS[name](left, right)

    def unary(self, name: str, operand: Any) -> Any:
        if not isinstance(operand := plain(operand), tl.tensor):
            return _ON_CONSTANTS[name](operand)
        return operand if name == "UAdd" else self._operator(_METHODS[name], operand)

    def logical(self, name: str, *operands: Callable[[], Any]) -> Any:
        """`and` and `or` work on each element, and only a constant cuts them short."""
        tensors, value = [], None
        for operand in operands:
            if isinstance(value := plain(operand()), tl.tensor):
                tensors.append(value)
            elif bool(value) == (name == "Or"):
                return value
        join = self.semantic.logical_or if name == "Or" else self.semantic.logical_and
        return reduce(join, tensors) if tensors else value

    def variable(self, value: Any) -> Any:
        """A number becomes a tensor when it is assigned to a name that is not a constexpr."""
        if isinstance(value := plain(value), bool | int | float):
            return self.call(tl.core.to_tensor, value)
        return tuple(map(self.variable, value)) if type(value) is tuple else value

    def truth(self, value: Any) -> bool:
        if not isinstance(value := plain(value), tl.tensor):
            return bool(value)
        if value.handle.data.size > 1:
            raise reductions.NotScalarError
        return bool(values_of(value.handle).item())

    def device_assert(self, condition: Any, message: str) -> None:
        self.call(tl.device_assert, condition, message)

    def rounds(self) -> Iterator[None]:
        """The rounds of a `while` loop. One that changes nothing can only be waiting for another program."""
        variables, before = sys._getframe(1), None
        for done in itertools.count(1):
            contents = [
                hash(value.handle.data.tobytes())
                for value in variables.f_locals.values()
                if isinstance(value, tl.tensor) and isinstance(value.handle, TensorHandle)
            ]
            if (now := (self._builder.changes, contents)) == before:
                self._programs.wait()
            elif done % _ROUNDS_A_TURN == 0:
                self._programs.give_way()  # it may be waiting all the same, and counting as it does
            before = now
            yield

    def _range(self, arg1: Any, arg2: Any = None, step: Any = None, *_: object, **__: object) -> Iterator[Any]:
        bounds = [self.semantic.to_tensor(bound) for bound in _bounds(arg1, arg2, step)]
        dtype = reduce(self.semantic.integer_promote_impl, (bound.dtype for bound in bounds))
        storage = next(bound.handle.data.dtype for bound in bounds if bound.dtype == dtype)
        indices, start = range(*(int(bound.handle.data.item()) for bound in bounds)), self.steps.taken
        for done, index in enumerate(indices, 1):
            yield tensor_of(np.array(index, storage), dtype)
            self.steps.add(1)
            self.steps.check((self.steps.taken - start) / done * (len(indices) - done))

    def _extreme(self, of_constants: Callable[..., Any], of_tensors: Any, *operands: Any, **keywords: Any) -> Any:
        if not any(isinstance(plain(operand), tl.tensor) for operand in operands):
            return of_constants(*map(plain, operands))
        return reduce(partial(self.call, of_tensors, **keywords), operands)

    def _operator(self, method: str, *operands: Any) -> Any:
        return self._counted(self._replay.call(getattr(tl.tensor, f"__{method}__"), operands, {}))

    def _counted(self, result: Any) -> Any:
        has_data = isinstance(result, tl.tensor) and isinstance(result.handle, TensorHandle)
        self.steps.add(result.handle.data.size if has_data else 0)
        return result


class _Method:
    def __init__(self, function: Any, owner: Any) -> None:
        self.function, self.owner = function, owner


@cache
def _parameters(function: Any) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _bounds(first: Any, second: Any, step: Any) -> list[Any]:
    first, second, step = plain(first), plain(second), plain(step)
    return [*((0, first) if second is None else (first, second)), 1 if step is None else step]


def _static_range(arg1: Any, arg2: Any = None, step: Any = None) -> range:
    return range(*_bounds(arg1, arg2, step))


def _first(*arguments: Any, **keywords: Any) -> Any:
    return (*arguments, *keywords.values())[0]


def _nothing(*_: object, **__: object) -> None:
    pass
