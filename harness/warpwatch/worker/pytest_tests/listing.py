"""What the workers of one build leave for each other about collecting the tests, in files beside the tree."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from warpwatch.worker.protocol import CaseError, CaseInfo
from warpwatch.worker.pytest_tests.layout import Layout


class Listing:
    def __init__(self, layout: Layout) -> None:
        names = ("collecting", "fatal", "offered", "listed")
        self._collecting, self._fatal, self._offered, self._listed = (layout.root.with_name(name) for name in names)

    def begin_file(self, path: Path) -> None:
        self._collecting.write_text(str(path))

    def end_file(self) -> None:
        self._collecting.unlink(missing_ok=True)

    def blame_file(self, death: CaseError) -> bool:
        """Has later workers leave out the file that a worker was importing when it died, if there was one."""
        if not self._collecting.exists():
            return False
        fatal = {**self.fatal_files(), self._collecting.read_text(): death}
        self._fatal.write_text(json.dumps({path: error.fields() for path, error in fatal.items()}))
        self.end_file()
        return True

    def fatal_files(self) -> dict[str, CaseError]:
        return _errors(json.loads(self._fatal.read_text())) if self._fatal.exists() else {}

    def offer(self, cases: Sequence[CaseInfo], failures: Mapping[str, CaseError]) -> None:
        self._offered.write_text(json.dumps([cases, failures], default=asdict))

    def accept(self) -> bool:
        """Has later workers list the tests without importing them. It is true once, after a worker has offered that."""
        return self._offered.exists() and bool(self._offered.replace(self._listed))

    def accepted(self) -> tuple[list[CaseInfo], dict[str, CaseError]] | None:
        if not self._listed.exists():
            return None
        cases, failures = json.loads(self._listed.read_text())
        return [CaseInfo(**fields) for fields in cases], _errors(failures)


def _errors(stored: Mapping[str, Any]) -> dict[str, CaseError]:
    return {name: CaseError(**fields) for name, fields in stored.items()}
