"""Where a build's Python code is found. A process that was started for one build can turn to another."""

import os
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpwatch.worker.origins import LINKS_TO_US

# The module of the finder that a build's environment installs, so that the build's own modules come first.
_OWN_FIRST = "warpwatch.builds.own_first"


@dataclass
class Installation:
    """Two builds have the same Python and the same packages beneath, and differ only in what is named here."""

    products: str
    python: str  # the interpreter of its environment, if it has one
    variables: Mapping[str, str]
    folders: list[str]  # all that lies in these is the build's own
    compiled: list[str]  # but for these, which hold what Triton and Inductor have made of it
    _entries: list[tuple[int, str]] = field(default_factory=list, init=False)  # of sys.path, with their places
    _finders: list[tuple[int, Any]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._inside = tuple(f"{path}/" for folder in self.folders for path in {folder, os.path.realpath(folder)})
        not_own = [*self.compiled, *(str(Path(folder, LINKS_TO_US)) for folder in self.folders)]
        self._outside = tuple(f"{path}/" for folder in not_own for path in {folder, os.path.realpath(folder)})

    def holds(self, path: object) -> bool:
        text = f"{path}/"
        return text.startswith(self._inside) and not text.startswith(self._outside)

    def module_names(self) -> set[str]:
        """The top-level modules that it provides, while it is entered."""
        found = pkgutil.iter_modules([entry for entry in sys.path if self.holds(entry)])
        return {module.name for module in found} - sys.stdlib_module_names

    def leave(self) -> None:
        """Makes imports find nothing of this build."""
        self._entries = [(index, entry) for index, entry in enumerate(sys.path) if self.holds(entry)]
        self._finders = [(i, finder) for i, finder in enumerate(sys.meta_path) if type(finder).__module__ == _OWN_FIRST]
        for index, _ in reversed(self._entries):
            del sys.path[index]
        for index, _ in reversed(self._finders):
            del sys.meta_path[index]

    def enter(self) -> None:
        for index, entry in self._entries:
            sys.path.insert(index, entry)
        for index, finder in self._finders:
            sys.meta_path.insert(index, finder)
        os.environ.update(self.variables)
        if self.python:
            _use_interpreter(self.python)

    def take_the_place_of(self, other: "Installation") -> None:
        """Prepares the first `enter`, as this build's interpreter does when it starts. `other` has been left."""
        if not self.python:
            return
        site.addsitedir(str(next(Path(self.python).parents[1].glob("lib/*/site-packages"))))
        self.leave()
        # The suite's finder, and what the suite has put on sys.path, must keep their places in front.
        first = next(index for index, entry in other._entries if entry.endswith("/site-packages"))
        first -= sum(index < first for index, _ in other._entries)
        self._entries = [(first + offset, entry) for offset, (_, entry) in enumerate(self._entries)]
        self._finders = [(other._finders[0][0], finder) for _, finder in self._finders]


def _use_interpreter(python: str) -> None:
    """Has the programs that a benchmark starts, and the paths that it works out, be this build's."""
    prefix = python.removesuffix("/bin/python")
    site.PREFIXES[:] = [prefix if known == sys.prefix else known for known in site.PREFIXES]
    sys.executable, sys.prefix, sys.exec_prefix = python, prefix, prefix
    sysconfig.get_config_vars().update(base=prefix, platbase=prefix)
    if spawn := sys.modules.get("multiprocessing.spawn"):
        spawn.set_executable(python)
