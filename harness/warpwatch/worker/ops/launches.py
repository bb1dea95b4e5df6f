"""One function on an Op's arguments, forward or backward, with all that is not to be timed done beforehand."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.placement import copy_of, is_tensor
from warpwatch.suite.case import SuiteError
from warpwatch.suite.op import Op
from warpwatch.worker.frameworks.arrays import is_array, kind_of, overwrite
from warpwatch.worker.frameworks.nests import leaves
from warpwatch.worker.frameworks.seeds import seed_generators
from warpwatch.worker.ops.inputs import Arguments, Inputs
from warpwatch.worker.protocol import CaseError
from warpwatch.worker.timers.stopwatch import Operands, Side

Method = Callable[[Op], Callable[..., Any]]
# The gradients that flow into a forward pass's outputs, given those outputs.
Upstream = Callable[[Mapping[str, Any]], Mapping[str, Any]]


def outputs_of(result: Any) -> dict[str, Any]:
    """The arrays and floats of a result. Those of a dict go by its keys, and any others by their place in `output`."""
    is_named = isinstance(result, Mapping) and all(isinstance(key, str) for key in result)
    found = [leaf for name, part in (result if is_named else {"output": result}).items() for leaf in leaves(part, name)]
    numbers = ((name, np.asarray(v) if isinstance(v, float | complex | np.generic) else v) for name, v in found)
    return {name: value for name, value in numbers if is_array(value)}


class Launch:
    """A side for a stopwatch. With `upstream` it is the backward pass, and `prepare` runs the forward one."""

    def __init__(self, arguments: Arguments, method: Method, upstream: Upstream | None) -> None:
        self._arguments, self._method, self._upstream = arguments, method, upstream
        self._run: Callable[[], Any] | None = None
        self.forward: Any = None
        self.result: Any = None

    def prepare(self) -> None:
        arguments = self._arguments
        variables = {name: array for name, array in arguments.arrays.items() if getattr(array, "requires_grad", False)}
        if self._upstream and not variables:
            raise SuiteError("`backward = True` needs PyTorch tensors among the inputs that have requires_grad=True")
        stand_ins = {}
        if variables:
            from warpwatch.worker.frameworks.autograd import backward_pass, computed

            for leaf in variables.values():
                leaf.grad = None
            stand_ins = {name: computed(variables[name]) for name in arguments.computed}
        op, positional, keywords = arguments.nest_with(stand_ins)
        self._run = partial(self._method(op), *positional, **keywords)
        if self._upstream:
            self.forward = self._run()
            outputs = {name: output for name, output in outputs_of(self.forward).items() if is_tensor(output)}
            self._run = backward_pass(outputs, self._upstream(outputs), variables)

    def __call__(self) -> None:
        assert self._run is not None
        self.result = self._run()

    def release(self) -> None:
        self._run = self.forward = self.result = None


class UpstreamGradients:
    """Random ones for the outputs that `call` makes differentiable. A backward pass may overwrite them."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._drawn: dict[tuple[str, str], tuple[Any, Any]] = {}
        self.originals: dict[str, Any] = {}

    def adopt(self, other: "UpstreamGradients") -> None:
        self._drawn = other._drawn

    def __call__(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        from warpwatch.worker.frameworks.autograd import upstream_for

        names = list(self.originals) or [name for name, output in outputs.items() if output.requires_grad]
        if not names:
            advice = "Wrap the kernel in a torch.autograd.Function, or remove `backward = True`."
            raise CaseError("wrong", "no result of `call` requires a gradient, so it has no backward pass", advice)
        gradients = {}
        for name in (name for name in names if name in outputs):
            if (key := (name, kind_of(outputs[name]))) not in self._drawn:
                drawn = upstream_for(outputs[name], zlib.crc32(name.encode(), self._seed))
                self._drawn[key] = drawn, copy_of(drawn)
            gradients[name], original = self._drawn[key]
            overwrite(gradients[name], original)
            self.originals.setdefault(name, original)
        return gradients


class LaunchOperands(Operands):
    are_judged = False
    counts_busy_time = True  # Python's delays between the kernels would drown them

    def __init__(self, inputs: Inputs, launches: Sequence[Launch], seed: int, *, backward: bool) -> None:
        self._inputs, self._launches, self._seed = inputs, launches, seed
        self.reset_may_wait = backward  # a forward pass is free to
        # A framework's launch costs the host far more than the GPU, and a comparison takes more rounds if it must.
        self.most_launches = 2 if backward else 4

    def reset(self, side: Side) -> None:
        assert isinstance(side, Launch)
        self.release()
        self._inputs.restore(self._inputs.overwritten)
        if self.are_judged:
            seed_generators(self._seed)  # so that an operation that draws gives one answer
        side.prepare()

    def release(self) -> None:
        for launch in self._launches:
            launch.release()
