"""Values that a process has one of, and that the project may set: a change by one revision would reach the other."""

import gc
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from types import BuiltinFunctionType, FunctionType
from typing import Any

from warpwatch.worker.hazards.pytorch import pytorch_settings
from warpwatch.worker.hazards.third_parties import WELL_KNOWN
from warpwatch.worker.revisions import Revisions, namespace_of
from warpwatch.worker.variables import variables_set

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w[\w.]*)[ \t]+)?import[ \t]+(\([^)]*|[\w., \t]+)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^[ \t]*(\w+(?:\.\w+)+)(?:\[.*\])? *[-+*/|]?=(?!=)", re.MULTILINE)
_SETATTR = re.compile(r"""setattr\(\s*([\w.]+),\s*["'](\w+)["']""")
_SCALARS = (type(None), bool, int, float, str)
_LARGEST_COLLECTION = 100


@dataclass(frozen=True)
class Values:
    assigned: Mapping[str, str]  # the variables that the project has set, and what its text assigns to
    others: Mapping[str, str]  # these come with a module, which only one side may have imported so far

    def first_difference(self, other: "Values") -> str:
        ours, theirs = {**self.others, **self.assigned}, {**other.others, **other.assigned}
        names = {*self.assigned, *other.assigned, *(self.others.keys() & other.others.keys())}
        return min((name for name in names if ours.get(name) != theirs.get(name)), default="")


class SharedSettings:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        self._read_files: set[str] = set()
        self._packages: set[str] = set()  # that the project imports
        self._assigned: set[str] = set()  # the dotted names in other packages that the project's text assigns to

    def read(self) -> Values:
        revisions = self._revisions
        for module in (module for revision in revisions.all for module in revision.modules.values()):
            if (file := namespace_of(module).get("__file__") or "").endswith(".py") and file not in self._read_files:
                self._read_files.add(file)
                with suppress(OSError):
                    self._read_source(Path(file).read_text(errors="replace"))
        variables = [(f"the variable {name}", value) for name, value in variables_set().items()]
        of_python = [("gc.isenabled()", gc.isenabled()), ("sys.gettrace()", bool(sys.gettrace() or sys.getprofile()))]
        parts = [*variables, *self._of_assignments()], [*of_python, *pytorch_settings(), *self._of_packages()]
        return Values(*({name: _described(value) for name, value in part} for part in parts))

    def _read_source(self, text: str) -> None:
        meanings = {}
        for package, names in _IMPORT.findall(text):
            for words in filter(None, map(str.split, names.strip("(").split(","))):
                full = f"{package}.{words[0]}" if package else words[0]
                self._packages.add(top := full.partition(".")[0])
                meanings[words[-1] if package or words[1:] else top] = full if package or words[1:] else top
        for target in [*_ASSIGNMENT.findall(text), *map(".".join, _SETATTR.findall(text))]:
            root, _, rest = target.partition(".")
            if root in meanings:
                self._assigned.add(f"{meanings[root]}.{rest}")

    def _of_packages(self) -> Iterator[tuple[str, Any]]:
        """The plain values of the packages that the project uses. A framework changes its own all the time."""
        packages = self._packages - WELL_KNOWN
        for name, module in self._revisions.shared.items() if packages else ():
            if name.partition(".")[0] in packages:
                names = list(namespace_of(module).items())
                yield from ((f"{name}.{key}", value) for key, value in names if key[:2] != "__" and _is_plain(value))

    def _of_assignments(self) -> Iterator[tuple[str, Any]]:
        shared = self._revisions.shared
        for target in self._assigned - {"sys.path", "sys.modules", "os.environ"}:
            # The longest part that names a loaded module comes first, since asking a package for more may import it.
            module, _, rest = target.partition(".")
            while "." in rest and f"{module}.{rest.partition('.')[0]}" in shared:
                module, rest = f"{module}.{rest.partition('.')[0]}", rest.partition(".")[2]
            names = namespace_of(shared.get(module))
            if names and ("." not in rest or "__getattr__" not in names or rest.partition(".")[0] in names):
                with suppress(Exception):  # a framework's settings are properties, which may raise anything
                    yield target, attrgetter(rest)(shared[module])


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list) and len(value) <= _LARGEST_COLLECTION:
        return all(type(each) in _SCALARS for each in (value.values() if type(value) is dict else value))
    return type(value) in _SCALARS


def _described(value: Any) -> str:
    """A value in words that are the same in every process."""
    if type(value) in (FunctionType, BuiltinFunctionType) or isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
