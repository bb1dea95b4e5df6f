"""What an unfinished bisection has learnt, kept in the cache so that the same command goes on from there."""

import hashlib
import json
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass

from warpwatch.analysis.bisection.observations import Identical, Observation, Reading, Unusable
from warpwatch.builds.inputs import inputs_of
from warpwatch.errors import explaining
from warpwatch.measure.bisection.target import Target
from warpwatch.project.cell import HOST
from warpwatch.project.config import Project, cache_folder
from warpwatch.project.source import Source


@dataclass(frozen=True)
class Seed:
    """The seed of the search's inputs, which must be the same when it is resumed."""

    value: int


Entry = Observation | Target | Seed
_KINDS: dict[str, type[Entry]] = {kind.__name__: kind for kind in (Reading, Unusable, Identical, Target, Seed)}


class Checkpoint:
    """The file of one search. Another `question`, project, suite or input to the builds gives another file."""

    def __init__(self, project: Project, *question: object) -> None:
        inputs = inputs_of(project, HOST, Source("", False, ())).all
        digest = hashlib.sha256(repr((socket.gethostname(), project, inputs, question)).encode(errors="replace"))
        for module in project.modules:
            digest.update(module.read_bytes())
        self._path = cache_folder() / "bisections" / f"{digest.hexdigest()[:24]}.jsonl"
        self.entries: list[Entry] = []
        self._checksum = self._path.name
        for line in self._path.read_text(errors="replace").splitlines() if self._path.exists() else ():
            checksum, _, text = line.partition(" ")
            # What is damaged, or from another version, is simply measured again.
            if checksum == self._checksum_with(text):
                with suppress(TypeError, KeyError):
                    kind, fields = json.loads(text)
                    self.entries.append(_KINDS[kind](**fields))
                    self._checksum = checksum

    @property
    def observations(self) -> list[Observation]:
        return [entry for entry in self.entries if isinstance(entry, Reading | Unusable | Identical)]

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        text = json.dumps([type(entry).__name__, asdict(entry)])
        self._checksum = self._checksum_with(text)
        with explaining(f"Cannot write {self._path}", "Make room, or set WARPWATCH_CACHE to another folder."):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                # The line break comes first, so that a line cut short by a kill spoils no other.
                file.write(f"\n{self._checksum} {text}")

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)

    def _checksum_with(self, text: str) -> str:
        """Covers the lines before too, since a reading means nothing without its seed and its target."""
        return hashlib.sha256(f"{self._checksum} {text}".encode()).hexdigest()[:16]
