"""Seeds the global generators, so that the two sides of a comparison give a test the same inputs."""

import sys
import zlib
from collections.abc import Generator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

import pytest

_FUNCTIONS = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}


class Seeding:
    """A plugin for pytest, and a finder that seeds a module which a test is the first to import."""

    def __init__(self) -> None:
        self._seed = 0  # tests are collected before a run's seed is known
        sys.meta_path.insert(0, self)

    def start(self, seed: int) -> None:
        self._seed = seed % 2**32  # the most that NumPy takes
        for name in _FUNCTIONS.keys() & sys.modules.keys():
            self._seed_module(sys.modules[name])

    def pytest_collectstart(self) -> None:
        self.start(self._seed)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        """Neither a shared fixture's numbers nor a test's may depend on which test first asks for that fixture."""
        is_shared = fixturedef.scope != "function"
        seed = self._seed
        if is_shared:
            self.start(seed + zlib.crc32(fixturedef.argname.encode()))
        yield
        if is_shared:
            self.start(seed)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _FUNCTIONS:
            return None
        later = (finder.find_spec(name, path, target) for finder in sys.meta_path[sys.meta_path.index(self) + 1 :])
        if (spec := next(filter(None, later), None)) and isinstance(loader := spec.loader, SourceFileLoader):

            def execute_and_seed(module: ModuleType) -> None:
                SourceFileLoader.exec_module(loader, module)
                self._seed_module(module)

            loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec

    def _seed_module(self, module: ModuleType) -> None:
        getattr(module, _FUNCTIONS[module.__name__])(self._seed)
