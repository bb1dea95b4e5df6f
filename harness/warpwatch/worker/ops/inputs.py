"""What an Op's `inputs` gives: the arguments of `call`, and the arrays in them and on the benchmark itself."""

import inspect
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.placement import copy_of, is_tensor, module_of
from warpwatch.suite.case import Case, SuiteError
from warpwatch.suite.op import Op
from warpwatch.worker.frameworks.arrays import count_differences, is_array, is_float, layout_of, overwrite
from warpwatch.worker.frameworks.nests import leaves, replaced
from warpwatch.worker.frameworks.seeds import seed_generators

_OWN = "self"


@dataclass(frozen=True)
class Arguments:
    op: Op
    positional: tuple[Any, ...]
    keywords: dict[str, Any]
    arrays: dict[str, Any]  # each once, by name. A tensor among them is a leaf.
    scalars: dict[str, Any]
    computed: frozenset[str] = frozenset()  # the tensors that `inputs` gave as no leaves
    given: frozenset[str] = frozenset()  # the arrays that are arguments, and not the state of a module or the benchmark

    @classmethod
    def drawn(cls, op: Op, case: Case, device: str, seed: int) -> "Arguments":
        had_torch = "torch" in sys.modules
        drawn = cls._of(op, _seeded_inputs(op, case, device, seed, ()))
        if "cupy" in drawn.frameworks or ("torch" in drawn.frameworks and not had_torch):
            op = type(op)()  # only now is it known which generator has to be seeded
            drawn = cls._of(op, _seeded_inputs(op, case, device, seed, drawn.frameworks))
        computed = {name: a for name, a in drawn.arrays.items() if is_tensor(a) and not a.is_leaf}
        return replace(drawn.over(computed), computed=frozenset(computed))

    @classmethod
    def _of(cls, op: Op, described: Any) -> "Arguments":
        if described is None:
            raise SuiteError("`inputs` returned None: return a tuple of arguments for `call`, or a dict of keywords")
        keywords = dict(described) if isinstance(described, Mapping) else {}
        is_sequence = isinstance(described, tuple | list)
        positional = tuple(described) if is_sequence else () if isinstance(described, Mapping) else (described,)
        try:
            named = inspect.signature(op.call).bind(*positional, **keywords).arguments
        except TypeError as error:
            raise SuiteError(f"`call` cannot take what `inputs` returns: {error}") from None
        found = [leaf for name, value in (*named.items(), (_OWN, op)) for leaf in leaves(value, name)]
        first_names = {id(value): name for name, value in reversed(found) if is_array(value)}
        arrays = {name: value for name, value in found if first_names.get(id(value)) == name}
        scalars = {name: value for name, value in found if isinstance(value, int | float | str | np.generic)}
        arrays = {name: array for name, array in arrays.items() if name not in scalars}
        given = {name for key, value in named.items() for name, _ in leaves(value, key, into_modules=False)}
        return cls(op, positional, keywords, arrays, scalars, given=frozenset(given & arrays.keys()))

    @property
    def frameworks(self) -> set[str]:
        return frameworks_of(self.arrays.values())

    @property
    def passed(self) -> list[str]:
        """The arrays that `call` is handed. What the benchmark keeps on itself is its own affair."""
        return [name for name in self.arrays if not name.startswith(f"{_OWN}.")]

    def over(self, values: Mapping[str, Any]) -> "Arguments":
        """The same arguments with other arrays, which need gradients where these do."""
        arrays = {
            name: new.detach().requires_grad_(self.arrays[name].requires_grad) if is_tensor(new) else new
            for name, new in values.items()
        }
        op, positional, keywords = self.nest_with(arrays)
        return replace(self, op=op, positional=positional, keywords=keywords, arrays=self.arrays | arrays)

    def nest_with(self, arrays: Mapping[str, Any]) -> tuple[Op, tuple[Any, ...], dict[str, Any]]:
        nest = self.op, self.positional, self.keywords
        return replaced(nest, {id(self.arrays[name]): new for name, new in arrays.items()}) if arrays else nest


class Inputs:
    """One build's arguments, and a copy from which they are restored."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self.originals = {name: copy_of(array) for name, array in arguments.arrays.items()}
        self.overwritten: set[str] = set()  # by some launch, so that each launch gets them back first
        self._kept: list[Any] = []

    def adopt(self, other: "Inputs") -> None:
        """Moves into the other's memory, if both hold the same. All move or none, since they may be views of one."""
        mine, theirs = self.arguments.arrays, other.arguments.arrays
        if not _are_laid_out_alike(mine, theirs) or differing(self.originals, other.originals):
            return
        self.originals, self.overwritten = other.originals, other.overwritten
        for name, array in mine.items():
            if is_tensor(array):
                self._kept.append(array.data)  # a captured graph may have its address
                array.data = theirs[name].data
        self.arguments = self.arguments.over({name: theirs[name] for name in mine if not is_tensor(mine[name])})

    def restore(self, names: Iterable[str]) -> None:
        for name in names:
            overwrite(self.arguments.arrays[name], self.originals[name])

    def changed(self) -> list[str]:
        """The arrays that differ from what `inputs` gave. From now on they are restored before each launch."""
        changed = differing(self.arguments.arrays, self.originals)
        self.overwritten.update(changed)
        return changed

    @contextmanager
    def holding(self, other: Arguments) -> Iterator[None]:
        """While it lasts, the arguments have the contents of another draw, and no launch restores them."""
        overwritten = set(self.overwritten)
        self.restore(overwritten)
        self.overwritten.clear()
        self._take_contents(other)
        try:
            yield
        finally:
            self.overwritten.update(overwritten)
            self.restore(self.originals)

    def _take_contents(self, other: Arguments) -> None:
        """Integers may be lengths or offsets, which are valid only beside everything else of their own draw."""
        mine, theirs = self.arguments.arrays, other.arrays
        kept = {name: array for name, array in mine.items() if name not in other.given and not is_float(array)}
        fits = _are_laid_out_alike(mine, theirs) and self.arguments.scalars == other.scalars
        fits = fits and not differing(kept, theirs)
        for name in self.arguments.given & theirs.keys():
            if layout_of(mine[name]) == layout_of(theirs[name]) and (fits or is_float(mine[name])):
                overwrite(mine[name], theirs[name])


def frameworks_of(arrays: Iterable[Any]) -> set[str]:
    return {module_of(array).__name__ for array in arrays}


def differing(arrays: Mapping[str, Any], others: Mapping[str, Any]) -> list[str]:
    return [n for n, a in arrays.items() if a.shape != others[n].shape or count_differences(a, others[n])]


def _are_laid_out_alike(arrays: Mapping[str, Any], others: Mapping[str, Any]) -> bool:
    return arrays.keys() == others.keys() and all(layout_of(a) == layout_of(others[n]) for n, a in arrays.items())


def _seeded_inputs(op: Op, case: Case, device: str, seed: int, frameworks: Collection[str]) -> Any:
    seed_generators(seed, frameworks)
    return op.inputs(case, device)
