"""The usual test, as a wrapper for `warpwatch exec`: one launch on zeroed outputs, and numpy.allclose at 1e-2."""

import os
import sys
from pathlib import Path

import numpy as np

from warpwatch import Skip
from warpwatch.worker.cases import Context
from warpwatch.worker.cases.kernel import KernelCase
from warpwatch.worker.discovery import discover
from warpwatch.worker.protocol import Settings


def _is_close(case: KernelCase) -> bool:
    case.launch(poison=0)
    return all(
        np.allclose(out.format.decode(out.read()), case._answers._expectations[name].value, 1e-2, 1e-2, equal_nan=True)
        for name, out in case._buffers.outputs.items()
    )


def _allclose(command: list[str]) -> int:
    """Takes the place of the launcher that `warpwatch exec` hands to a wrapper. A crash counts as caught."""
    suite, seed, *names = command[command.index("warpwatch.worker.once") + 1 :]
    settings = Settings.from_environment()
    entries, context = discover(Path(suite), settings), Context(settings)
    for entry in map(entries.__getitem__, names):
        try:
            case = entry.open(context, int(seed))
            case.add_build(Path(os.environ["WARPWATCH_BUILD"]))
            if not _is_close(case):
                return 1
        except Skip:
            continue
    return 0


if __name__ == "__main__":
    sys.exit(_allclose(sys.argv))
