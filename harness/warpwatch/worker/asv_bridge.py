"""A Kernel's case as stock asv runs it, in an environment made by our plugin."""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpwatch.suite.case import Case, Skip
from warpwatch.suite.waivers import ExpectFailure
from warpwatch.worker.device import open_device
from warpwatch.worker.protocol import SETTINGS_VARIABLE, CaseError, Settings

if TYPE_CHECKING:
    from warpwatch.suite.kernel import Kernel

_ROUNDS = 10
SEED_VARIABLE = "WARPWATCH_SEED"


class CheckedCase:
    """Made only for a right result, so a wrong one has no time."""

    def __init__(self, kernel: "Kernel", case: Case) -> None:
        from warpwatch.worker.cases.kernel import KernelCase

        if SETTINGS_VARIABLE not in os.environ:
            raise RuntimeError(
                'A Kernel needs a cell. Add "plugins": [".warpwatch.plugins.asv"] and '
                '"environment_type": "warpwatch" to asv.conf.json.'
            )
        self._settings = settings = Settings.from_environment()
        self._timed = case.timed
        if settings.mode == "compiled":
            raise Skip(f"{settings.cell} has no GPU here")
        seed = int(os.environ.get(SEED_VARIABLE) or secrets.randbits(32))
        try:
            self._case = KernelCase(kernel, case, open_device(settings), settings, seed)
            self._case.add_build(Path(os.environ["WARPWATCH_BUILD"]))
            self.share = self._case.check()
        except CaseError as error:
            waivers = (waiver for waiver in kernel.waivers if waiver.covers(settings.cell, repr(case)))
            if error.status == "skipped" or any(isinstance(waiver, ExpectFailure) for waiver in waivers):
                raise Skip(error.reason) from None
            error.add_note(f"seed {seed}")
            raise

    def time(self) -> Any:
        # asv would raise an alarm on emulated time, so it gets none.
        if not self._timed or self._settings.mode == "emulated":
            return float("nan")
        rounds = self._case.sample(_ROUNDS).values[0]
        self._case.check_timed(0)
        return {"samples": [seconds for launches in rounds for seconds in launches], "number": 1}
