"""Other packages that meet the project. They are imported once, and so are bound to one revision."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from warpwatch.worker.preloading import PACKAGES
from warpwatch.worker.revisions import Revisions, namespace_of

# These know nothing of any project, and are too large to read at each start.
_GPU_BINDINGS = ("cuda", "cupti", "cupy_backends", "cupyx", "nvidia")
WELL_KNOWN = frozenset({*sys.stdlib_module_names, *PACKAGES, *_GPU_BINDINGS, "warpwatch", "asv_runner", "__main__"})


class ThirdParties:
    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        self._provided: dict[int, set[str]] = {}
        self._read = set(sys.modules)

    def hazards(self) -> Iterator[str]:
        revisions = self._revisions
        if id(revisions.active) not in self._provided:
            self._provided[id(revisions.active)] = revisions.active.installation.module_names()
        imported = {name for revision in revisions.all for name in revision.modules if "." not in name}
        for name in sorted(imported.union(*self._provided.values()) & revisions.shared.keys()):
            yield f"{name} is one build's own module, and is also found outside it"
        for name in sorted(revisions.shared.keys() - self._read):
            if name.partition(".")[0] not in WELL_KNOWN:
                for own in _imports_at_top(name, revisions.shared[name], imported):
                    yield f"{name} imports {own}, and would keep one build's"
            self._read.add(name)


def _imports_at_top(name: str, module: Any, wanted: set[str]) -> Iterator[str]:
    """Those of the wanted packages that a module imports outside its functions."""
    code = None
    with suppress(AttributeError, ImportError, OSError):  # it has no Python code of its own
        code = namespace_of(module).get("__loader__").get_code(name)  # type: ignore[union-attr]
    if code is None or not any(word.partition(".")[0] in wanted for word in code.co_names):
        return
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname == "IMPORT_NAME" and not level.argval and (package := step.argval.partition(".")[0]) in wanted:
            yield package
