"""Finds and replaces the arrays in tuples, lists, dicts, modules and other objects."""

import copy
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from warpwatch.suite.accuracy.placement import copy_of, is_tensor
from warpwatch.worker.frameworks.arrays import is_array, kind_of

_MODULE_TABLE = re.compile(r"\._(?:parameters|buffers|modules)\['(.*?)'\]")


def leaves(
    value: Any, name: str, within: tuple[int, ...] = (), *, into_modules: bool = True
) -> Iterator[tuple[str, Any]]:
    """Whatever has no parts, named as Python would reach it."""
    if (parts := _parts(value)) is None or (_is_module(value) and not into_modules):
        yield _MODULE_TABLE.sub(r".\1", name), value
    elif id(value) not in within:
        for key, part in parts.items():
            step = f"[{key!r}]" if isinstance(value, Mapping | tuple | list) else f".{key}"
            yield from leaves(part, name + step, (*within, id(value)), into_modules=into_modules)


def replaced(value: Any, by_id: Mapping[int, Any], within: tuple[int, ...] = ()) -> Any:
    """The nest with other leaves. Only what holds one of them is copied."""
    if id(value) in by_id or id(value) in within or not (parts := _parts(value)):
        return by_id.get(id(value), value)
    new = {key: replaced(part, by_id, (*within, id(value))) for key, part in parts.items()}
    if all(new[key] is part for key, part in parts.items()):
        return value
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(list(new.values()))
    if isinstance(value, dict):
        twin = copy.copy(value)
        twin.update(new)
    elif isinstance(value, Mapping):
        twin = new
    else:
        # A compiled module would be compiled anew by `copy`.
        twin = object.__new__(type(value)) if _is_module(value) else copy.copy(value)
        vars(twin).update(new)
    return twin


def copied(value: Any) -> Any:
    return replaced(value, {id(leaf): copy_of(leaf) for _, leaf in leaves(value, "") if is_array(leaf)})


def outline(value: Any) -> str:
    """The structure, types and shapes. Two results can be compared if these read the same."""
    if is_array(value):
        return kind_of(value)
    if (parts := _parts(value)) is None:
        return repr(value) if isinstance(value, int | str | Enum | None) else type(value).__name__
    if isinstance(value, tuple | list):
        return f"({', '.join(map(outline, value))}{',' * (len(value) == 1)})"
    return "{" + ", ".join(sorted(f"{key!r}: {outline(part)}" for key, part in parts.items())) + "}"


def _is_module(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def _parts(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    is_code = inspect.ismodule(value) or isinstance(value, Enum) or (callable(value) and not _is_module(value))
    return None if is_code or is_array(value) or is_tensor(value) else getattr(value, "__dict__", None)
