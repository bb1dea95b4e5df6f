"""Imports every module of a suite."""

import importlib
import pkgutil
from collections.abc import Iterator


def import_all(name: str) -> Iterator[tuple[str, BaseException]]:
    """Imports the module and all beneath it, and yields those that fail with their errors."""
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        yield name, error
        return
    for child in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
        yield from import_all(child.name)
