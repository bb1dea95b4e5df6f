"""Makes imports find today's tests and the commit's package, and never the other way round."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from asv_runner._aux import SpecificImporter

from warpwatch.worker.pytest_tests.layout import Layout


class TestsFirst:
    """A build's own modules are found before all others, and those may include the commit's version of a test."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._allowed = set(sys.path)  # a virtual environment may lie in the working tree
        self._build = Path(os.environ["WARPWATCH_BUILD"]).parent
        self._rewriters: list[Any] = []

    def install(self, *rewriters: Any) -> None:
        """Goes before every other finder. `rewriters` are pytest's, which make an assertion show its values."""
        self._rewriters = [finder for finder in rewriters if finder in sys.meta_path]
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]
        for finder in sys.meta_path:
            if isinstance(finder, SpecificImporter):
                finder.find_spec = partial(_without_target, finder)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if not self._allowed.issuperset(sys.path):
            sys.path[:] = map(self._outside_working_tree, sys.path)
            self._allowed.update(sys.path)
        folders = sys.path if path is None else self._folders_of_package(name.split(".")[:-1])
        spec = PathFinder.find_spec(name, folders) if name not in sys.builtin_module_names else None
        if spec is None or not self._layout.is_of_tests(Path(spec.origin or "")):
            return None
        return next(filter(None, (finder.find_spec(name, folders) for finder in self._rewriters)), spec)

    def _outside_working_tree(self, entry: str) -> str:
        """Moves a folder of the working tree to its place in our tree. The cache may lie in the working tree too."""
        layout, path = self._layout, Path(entry).resolve()
        is_cached = path.is_relative_to(layout.root) or path.is_relative_to(self._build)
        if entry in self._allowed or is_cached or not path.is_relative_to(layout.working_tree):
            return entry
        is_installed = any(folder.name in ("site-packages", "dist-packages") for folder in (path, *path.parents))
        return entry if is_installed else str(layout.root / path.relative_to(layout.working_tree))

    def _folders_of_package(self, package: Sequence[str]) -> list[str]:
        """Where the tree has that package, which may hold tests though the build has installed it elsewhere."""
        layout = self._layout
        bases = (Path(entry) for entry in sys.path if str(entry).startswith(str(layout.root)))
        return [str(base.joinpath(*package)) for base in bases if not layout.is_in_test_folder(base)]


def _without_target(finder: Any, name: str, path: object = None, target: object = None) -> Any:
    """asv_runner's finder insists on its last argument, which pytest's import mode "importlib" leaves out."""
    return SpecificImporter.find_spec(finder, name, path, target)
