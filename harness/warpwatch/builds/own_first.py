"""Runs as a build's Python starts: the commit's modules win, even if a suite puts the working tree on sys.path."""

import site
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class OwnFirst:
    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None or name in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, self._folders)
        # A namespace package may have parts elsewhere, which only the usual search gathers.
        return spec if spec and spec.origin else None


def install(own: list[str], beneath: list[str]) -> None:
    if any(isinstance(finder, OwnFirst) for finder in sys.meta_path):
        return  # Python reads an environment's .pth files twice
    sys.meta_path.insert(0, OwnFirst(own))
    usual = site.getsitepackages

    def with_those_beneath(*prefixes: Any, **named: Any) -> list[str]:
        """Adds the folders beneath, where CuPy finds CUDA's libraries, unless given arguments as at start-up."""
        return usual(*prefixes, **named) + ([] if prefixes or named else beneath)

    site.getsitepackages = with_those_beneath
