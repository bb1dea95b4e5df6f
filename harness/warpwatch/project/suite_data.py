"""Finds the files outside the suite's folder that its modules name, and so may read."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from warpwatch.project.config import Project, cache_folder
from warpwatch.project.source import COMPILED


def named_files(project: Project) -> list[Path]:
    """A string names a file, or all in a folder of the project, from any folder above the suite up to the project's."""
    suite, root = project.suite.resolve(), project.root.resolve()
    starts = {root, *(folder for folder in (suite, *suite.parents) if folder.is_relative_to(root))}
    texts = {text for module in suite.rglob("*.py") if module.is_file() for text in _strings(module)}
    places = {(start / text).resolve() for start in starts for text in texts if os.path.exists(start / text)}  # noqa: PTH110
    # Paths go through the folders above the suite, which says nothing of what else they hold.
    folders = [place for place in places if place.is_relative_to(root) and not suite.is_relative_to(place)]
    generated = [folder.resolve() for folder in (*project.generated, cache_folder(), root / ".git")]
    files = {*places, *(path for folder in folders for path in folder.rglob("*"))}
    # What the compilers read has its effect through the build.
    data = (path for path in files if path.is_file() and not path.name.endswith((*COMPILED, ".pyc")))
    return sorted(path for path in data if not any(map(path.is_relative_to, (suite, *generated))))


def _strings(module: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # importing it will tell of that
        nodes = ast.walk(ast.parse(module.read_bytes()))
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
