"""Finds what two revisions in one process would share, so that a difference between them could be lost."""

import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from warpwatch.worker.hazards.native import NativeCode
from warpwatch.worker.hazards.patches import Patches
from warpwatch.worker.hazards.pytorch import Operators, dynamo_hazards
from warpwatch.worker.hazards.settings import SharedSettings, Values
from warpwatch.worker.hazards.third_parties import ThirdParties
from warpwatch.worker.revisions import Revisions


@dataclass(frozen=True)
class Footprint:
    """What importing the suite with one build has done to a process."""

    hazard: str
    assigned: Mapping[str, str]
    others: Mapping[str, str]


def why_apart(base: Footprint, head: Footprint) -> str:
    """Says why two builds cannot share a process, given what each did to its own, or returns an empty string."""
    name = Values(base.assigned, base.others).first_difference(Values(head.assigned, head.others))
    return head.hazard or base.hazard or (name and f"the builds differ in {name}, of which a process has one")


class Hazards:
    """It is made before anything imports the project."""

    def __init__(self, revisions: Revisions) -> None:
        self._revisions = revisions
        self.native = NativeCode(revisions)
        self._operators, self._patches = Operators(), Patches(revisions)
        self._third_parties, self._settings = ThirdParties(revisions), SharedSettings(revisions)
        self._values: Values | None = None
        self._found = ""

    def footprint(self) -> Footprint:
        """Call it when the suite has been imported, and before any case has run."""
        hazard, values = self.found(), self._values
        assert values
        return Footprint(hazard, {**values.assigned, "importing torch": str("torch" in sys.modules)}, values.others)

    def note_settings(self) -> None:
        """Reads the settings, and takes a change since the last reading as a hazard."""
        self._revisions.sort_modules()
        before, self._values = self._values, self._settings.read()
        if before and not self._found and (name := before.first_difference(self._values)):
            self._found = f"it changes {name}, of which a process has one"

    def found(self, *, is_last: bool = True) -> str:
        """Says what has come to be shared by now, or returns an empty string.

        Patches take long to look for and stay where they are, so that is left to a case's last look.
        """
        self._found = self._found or next(chain(self._lasting(), self._patches.hazards() if is_last else ()), "")
        self.note_settings()
        return self._found

    def _lasting(self) -> Iterator[str]:
        self._revisions.sort_modules()
        return chain(
            self._operators.hazards(),
            self.native.hazards(),
            dynamo_hazards(),
            self._third_parties.hazards(),
            self._threads(),
        )

    def _threads(self) -> Iterator[str]:
        for thread, frame in sys._current_frames().items():
            while thread != threading.get_ident() and frame.f_back:
                if self._revisions.is_own_file(frame.f_code.co_filename):
                    yield f"{frame.f_code.co_name} runs in a thread of its own, whichever build is being timed"
                frame = frame.f_back
