"""What a PTX cell's device finds while a case runs: races, reads of unwritten memory, and features that it lacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warpwatch.runtime.secrets import redact
from warpwatch.worker.protocol import CaseError

_VARIABLE = "WARPWATCH_EMULATOR_FINDINGS"
_MISTAKES = ("race", "unwritten")
_MOST_BYTES = 1 << 22
_MOST_SHOWN = 20
# A build's copy of the source, or a kept tree's. Each path in a finding ends with a colon and its line.
_SOURCE_FOLDER = re.compile(r"/[^:\n]*?/(builds|trees)/[0-9a-f]{24,25}/src/")


class CertainFaultError(CaseError):
    """A kernel faulted while it was counted, and not for want of the blocks that the sample left out."""


class Findings:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "findings.txt"

    @property
    def variables(self) -> dict[str, str]:
        return {_VARIABLE: str(self._file)}

    @contextmanager
    def heeded(self) -> Iterator[None]:
        """Raises what has been found by the end of the block, in place of any CaseError that it may have caused."""
        try:
            yield
        except CaseError as error:
            raise (self._failure(error) or error) from None
        if failure := self._failure(None):
            raise failure

    def _failure(self, error: CaseError | None) -> CaseError | None:
        found = self._take()
        is_sound = error is None or error.survivable
        if mistakes := [text for kind, text in found if kind in _MISTAKES]:
            detail = "\n".join([*mistakes[1:_MOST_SHOWN], *([f"After that: {error}"] if error else [])])
            return CaseError("wrong", mistakes[0], _from_the_root(detail), survivable=is_sound)
        if lacking := next((text for kind, text in found if kind == "lacks"), None):
            return CaseError("skipped", lacking, survivable=is_sound)
        clues = [text for kind, text in found if kind == "clue"]
        if error and error.status == "wrong" and clues:
            error.reason = f"{error.reason.rstrip('.')}. {clues[0]}"
            error.detail = "\n".join(filter(None, [error.detail, *clues[1:_MOST_SHOWN]]))
        if error:
            error.reason, error.detail = _from_the_root(error.reason), _from_the_root(error.detail)
            if any(kind == "fault" for kind, _ in found):
                return CertainFaultError(**error.fields())
        return error

    def _take(self) -> list[tuple[str, str]]:
        text = ""
        with suppress(FileNotFoundError), self._file.open(errors="replace") as file:
            while len(text) < _MOST_BYTES and (line := file.readline()):
                text += line
            self._file.unlink()
        parts = (line.partition("\t") for line in _from_the_root(redact(text)).splitlines())
        return list(dict.fromkeys((kind, sentence) for kind, _, sentence in parts))


def _from_the_root(text: str) -> str:
    return _SOURCE_FOLDER.sub("", text).replace("/./", "/")
