"""What an unfinished bisection has learnt, kept in the cache so that the same command goes on from there."""

import hashlib
import json
import socket
from dataclasses import asdict, dataclass
from pathlib import Path

from warpwatch.analysis.bisection.observations import Identical, Observation, Reading, Unusable
from warpwatch.measure.bisection.target import Target
from warpwatch.project.config import Project, cache_folder


@dataclass(frozen=True)
class Seed:
    """The seed of the search's inputs, which must be the same when it is resumed."""

    value: int


Entry = Observation | Target | Seed
_KINDS: dict[str, type[Entry]] = {kind.__name__: kind for kind in (Reading, Unusable, Identical, Target, Seed)}


class Checkpoint:
    """The file of one search. Another `question`, or an edit to the project or its suite, gives another file."""

    def __init__(self, project: Project, *question: object) -> None:
        digest = hashlib.sha256(repr((socket.gethostname(), project, question)).encode(errors="replace"))
        for module in sorted(project.suite.rglob("*.py")):
            digest.update(module.read_bytes())
        self._path = cache_folder() / "bisections" / f"{digest.hexdigest()[:24]}.jsonl"
        self.entries = _read(self._path)

    @property
    def observations(self) -> list[Observation]:
        return [entry for entry in self.entries if isinstance(entry, Reading | Unusable | Identical)]

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            # The line break comes first, so that a line cut short by a kill spoils no other.
            file.write("\n" + json.dumps([type(entry).__name__, asdict(entry)]))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


def _read(path: Path) -> list[Entry]:
    entries = []
    for line in path.read_text(errors="replace").splitlines() if path.exists() else ():
        try:
            kind, fields = json.loads(line)
            entries.append(_KINDS[kind](**fields))
        except (ValueError, TypeError, KeyError):
            continue  # cut short, or from another version: it is simply measured again
    return entries
