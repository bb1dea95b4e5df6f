"""The tree in which the tests run. The tests' own files in it are copies, and all else is a link into the build."""

import json
from dataclasses import dataclass
from pathlib import Path

_FILE_NAME = ".warpwatch-tests.json"


@dataclass(frozen=True)
class Layout:
    root: Path
    working_tree: Path  # which the tree stands in for
    folders: tuple[str, ...]  # those that hold only tests, from the root

    def save(self) -> None:
        (self.root / _FILE_NAME).write_text(json.dumps([str(self.working_tree), self.folders]))

    @classmethod
    def around(cls, test: str) -> "Layout":
        path = Path(test.partition("::")[0])
        root = next(folder for folder in (path, *path.parents) if (folder / _FILE_NAME).is_file())
        working_tree, folders = json.loads((root / _FILE_NAME).read_text())
        return cls(root, Path(working_tree), tuple(folders))

    def is_of_tests(self, file: Path) -> bool:
        return file.is_relative_to(self.root) and file.is_file() and file.resolve().is_relative_to(self.root)

    def is_in_test_folder(self, path: Path) -> bool:
        return any(path.is_relative_to(self.root / folder) for folder in self.folders)

    def name_of(self, test: str | Path) -> str:
        """The benchmark's name for a test's id, or the start of it for a file or a folder, in dotted words."""
        path, *inner = str(test).split("::")
        module = ".".join(Path(path).relative_to(self.root).parts).removesuffix(".py")
        return ".".join(filter(None, [module, *inner])).partition("[")[0] or "tests"
