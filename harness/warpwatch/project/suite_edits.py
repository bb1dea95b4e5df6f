"""Whether the benchmarks of an earlier suite still do the same work, as far as their source can show."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

# Each of these has a version, which tells of its own edits.
_BENCHMARK = re.compile(r"(time|timeraw|track|mem|peakmem)_|(Time|Track|Mem|PeakMem)[A-Z_]")


def is_only_extended(earlier: Mapping[str, bytes], today: Mapping[str, bytes]) -> bool:
    """Whether today's files only add to the earlier ones. A changed constant or helper may change any workload."""
    for name, text in earlier.items():
        if today.get(name) == text:
            continue
        try:
            if not name.endswith(".py") or not _extends(ast.parse(text).body, ast.parse(today.get(name, b"")).body):
                return False
        except (SyntaxError, ValueError):
            return False
    return True


def _extends(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
    classes = {one.name: one for one in new if isinstance(one, ast.ClassDef)}
    before, after = dict(_statements(old)), dict(_statements(new))
    taken = {name for names in before.values() for name in names}
    taken |= {one.name for one in old if isinstance(one, ast.FunctionDef)}
    added = (names for text, names in after.items() if text not in before)
    kept = (one for one in old if isinstance(one, ast.ClassDef) and one.name in classes)
    same_classes = (_extends(one.body, classes[one.name].body) for one in kept)
    return before.keys() <= after.keys() and all(names and not names & taken for names in added) and all(same_classes)


def _statements(body: Sequence[ast.stmt]) -> Iterator[tuple[str, set[str]]]:
    """Each statement as text, with the names that it binds or alters. One with none may do anything."""
    for one in body:
        if isinstance(one, ast.Import | ast.ImportFrom):
            for alias in one.names:
                yield f"{getattr(one, 'module', '')} {ast.unparse(alias)}", {alias.asname or alias.name}
        elif isinstance(one, ast.ClassDef):
            yield f"class {one.name} {[ast.unparse(part) for part in (*one.bases, *one.decorator_list)]}", {one.name}
        elif isinstance(one, ast.FunctionDef):
            # A new `setup` acts on the benchmarks beside it.
            if not _BENCHMARK.match(one.name):
                yield ast.unparse(one), set() if one.name.lower().startswith(("setup", "teardown")) else {one.name}
        elif isinstance(one, ast.Assign):
            names = (node.id for target in one.targets for node in ast.walk(target) if isinstance(node, ast.Name))
            yield ast.unparse(one), set(names)
        elif not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant)):
            yield ast.unparse(one), set()
