"""Which files of the working tree are the project's tests. Every commit is measured with these, and with no others."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpwatch.errors import UsageError

TEST_FOLDER = re.compile(r"(unit_?)?tests?|bench(marks?)?")
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_PYTEST_FILE = re.compile(r"conftest\.py|\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg")
_NEVER_READ = re.compile(r"\.git|__pycache__|\.\w+_cache")


@dataclass(frozen=True)
class Tests:
    tree: Path = Path()  # the top of the working tree, from which all other paths here start
    ids: tuple[str, ...] = ()  # pytest's files, folders and ids

    @cached_property
    def named(self) -> list[Path]:
        return [Path(test.partition("::")[0]) for test in self.ids]

    @cached_property
    def folders(self) -> list[Path]:
        """The folders that hold nothing of the package, so that all in them belongs to the tests."""
        outermost = (next(filter(self._is_test_folder, [*reversed(p.parents), p]), None) for p in self.named)
        return list(dict.fromkeys(filter(None, outermost)))

    def owns(self, file: Path) -> bool:
        """Whether a file at this path, in the working tree or in a commit, would belong to the tests."""
        if file in self.named or any(map(file.is_relative_to, self.folders)):
            return True
        if TEST_FILE.fullmatch(file.name) or file.name == "conftest.py":
            return any(file.is_relative_to(path) or path.is_relative_to(file.parent) for path in self.named)
        return bool(_PYTEST_FILE.fullmatch(file.name)) and any(path.is_relative_to(file.parent) for path in self.named)

    def may_own_inside(self, folder: Path) -> bool:
        places = (*self.named, *self.folders)
        return any(folder.is_relative_to(path) or path.is_relative_to(folder) for path in places)

    def files(self) -> list[Path]:
        """The working tree's files that belong to the tests. A link is listed, and is not followed."""
        return sorted(self._files_in(Path())) if self.ids else []

    def modules(self) -> list[Path]:
        """The Python files among them, by their full paths."""
        return [self.tree / file for file in self.files() if file.suffix == ".py" and (self.tree / file).is_file()]

    def _files_in(self, folder: Path) -> Iterator[Path]:
        for entry in os.scandir(self.tree / folder):
            path = folder / entry.name
            if _NEVER_READ.fullmatch(entry.name):
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield from [path] if self.owns(path) else []
            elif self.may_own_inside(path) and not Path(entry.path, "pyvenv.cfg").exists():
                yield from self._files_in(path)

    def _is_test_folder(self, path: Path) -> bool:
        return bool(TEST_FOLDER.fullmatch(path.name)) and (self.tree / path).is_dir()


def find_tests(setting: Sequence[str], project_file: Path, suite: Path) -> Tests:
    root = project_file.parent.resolve()
    tree = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    where, ids = f"{project_file}: warpwatch.tests", []
    for test in setting:
        name, colons, rest = test.partition("::")
        if not name or not os.path.exists(root / name):  # noqa: PTH110 (it never raises)
            raise UsageError(f"{where}: there is no file or folder {name!r}. Give its path from this file's folder.")
        path = (root / name).resolve()
        if not path.is_relative_to(tree):
            raise UsageError(f"{where}: {name!r} lies outside {tree}. Name tests of this repository.")
        if path.is_relative_to(suite):
            advice = "Set benchmark_dir to another folder, which need not exist."
            raise UsageError(f"{where}: {name!r} lies in benchmark_dir, whose modules asv imports. {advice}")
        if colons and path.is_dir():
            raise UsageError(f"{where}: {name!r} is a folder, so it has no {rest!r}. Name the test's file.")
        ids.append(f"{path.relative_to(tree)}{colons}{rest}")
    return Tests(tree, tuple(dict.fromkeys(ids)))
