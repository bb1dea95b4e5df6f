"""The project's functions and classes, put into other packages' modules, classes and registries."""

import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

from warpwatch.worker.revisions import Revisions, namespace_of

# These hold the suite's benchmarks and tests in order to run them.
_RUNNERS = frozenset({"warpwatch", "asv_runner", "__main__", "__mp_main__", "_pytest", "pluggy"})
_LARGEST_REGISTRY = 2000
_COLLECTIONS = frozenset({dict, list, OrderedDict, defaultdict})
# Values of these types are many, and are not the project's code.
_INERT = frozenset(
    {type(None), bool, int, float, str, bytes, tuple, frozenset, set, BuiltinFunctionType}
    | {GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType, WrapperDescriptorType}
)


class Patches:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        # Each module's, class's or registry's name, a live view of its values, and those values as they were last seen.
        self._holders: list[tuple[str, Any, Iterable[Any], list[Any]]] = []
        self._known = {id(sys.modules), id(revisions.shared)}
        self._own_modules: set[str] = set()
        self._is_own_file = cache(revisions.is_own_file)
        self._innocent: set[int] = set()  # the values that this scan has passed, which many modules may import

    def hazards(self) -> Iterator[str]:
        revisions = self._revisions
        self._own_modules = {name for revision in revisions.all for name in revision.modules}
        self._innocent.clear()
        for name, module in revisions.shared.items():
            if id(names := namespace_of(module)) not in self._known and name.partition(".")[0] not in _RUNNERS:
                if revisions.is_own_file(names.get("__file__")):
                    yield f"it replaces the module {name}"
                self._add(name, names, names)
        for name, holder, values, before in self._holders:  # the list grows meanwhile
            now = list(values)
            try:
                if now == before:  # this compares addresses first, so it is quick
                    continue
            except Exception:  # a new value, such as an array, has its own idea of equality
                pass
            before[:] = now
            yield from self._look_at(name, holder)

    def _add(self, name: str, owner: object, holder: Any) -> None:
        if id(owner) not in self._known:
            self._known.add(id(owner))
            self._holders.append((name, holder, holder if isinstance(holder, list) else holder.values(), []))

    def _look_at(self, name: str, holder: Any) -> Iterator[str]:
        is_list = isinstance(holder, list)
        is_registry = is_list or ("__name__" not in holder and "__module__" not in holder)
        for key, value in list(enumerate(holder) if is_list else holder.items()):
            kind = type(value)
            # What is filed under a revision's own class or function is found only by that revision.
            if kind in _INERT or type(key) not in (str, int):
                continue
            if self._is_own(value):
                place = f"{name}[{key!r}]" if is_registry else f"{name}.{key}"
                yield f"it puts code of its own in {place}, which both builds would use"
            elif is_registry or id(value) in self._known:
                continue
            elif issubclass(kind, type):
                if str(vars(value).get("__module__")).partition(".")[0] not in _RUNNERS:
                    self._add(f"{name}.{key}", value, vars(value))
            elif kind in _COLLECTIONS and len(value) <= _LARGEST_REGISTRY:
                self._add(f"{name}.{key}", value, value)

    def _is_own(self, value: Any) -> bool:
        if (kind := type(value)) in _INERT or id(value) in self._innocent:
            return False
        self._innocent.add(id(value))  # already, since a function's closure may hold the function
        if kind is FunctionType:
            is_own = self._is_own_file(value.__code__.co_filename)
        elif issubclass(kind, ModuleType):
            is_own = self._is_own_file(namespace_of(value).get("__file__"))
        else:
            home = vars(value if issubclass(kind, type) else kind).get("__module__")
            is_own = type(home) is str and home in self._own_modules
        return is_own or any(map(self._is_own, _wrapped_in(value, kind)))


def _wrapped_in(value: Any, kind: type) -> list[Any]:
    if kind is FunctionType and value.__closure__:
        with suppress(ValueError):  # a cell is empty
            return [cell.cell_contents for cell in value.__closure__]
    elif kind in (MethodType, staticmethod, classmethod):
        return [value.__func__]
    elif kind is property:
        return [value.fget]
    elif kind is partial:
        return [value.func, *value.args]
    elif kind.__name__ == "_lru_cache_wrapper":
        return [value.__wrapped__]
    return []
