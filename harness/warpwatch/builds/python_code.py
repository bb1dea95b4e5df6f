"""What the text of a suite and of a build says of their Python code, with nothing imported."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

_IMPORTS_TRITON = re.compile(rb"\b(import|from) +triton\b")


def imports_triton(modules: Iterable[Path], build: Path | None = None) -> bool:
    """Whether one of the modules does, or a file of the build in that folder."""
    files = chain(modules, build.rglob("*.py") if build else ())
    return any(_IMPORTS_TRITON.search(path.read_bytes()) for path in files if path.is_file())


def imported_modules(files: Iterable[Path]) -> list[str]:
    """The modules that these files always import, and the top-level packages that they import only at times."""
    names: set[str] = set()
    for path in files:
        with suppress(SyntaxError, ValueError):  # the worker tells of that, where it runs the file
            names.update(_imports(ast.parse(path.read_bytes()), is_certain=True))
    return sorted(names)


def _imports(parent: ast.AST, *, is_certain: bool) -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names if alias.name != "*")]
        else:
            if not (isinstance(node, ast.Try) and node.handlers):  # it is prepared for these to fail
                yield from _imports(node, is_certain=False)
            continue
        yield from (name if is_certain else name.partition(".")[0] for name in names)
