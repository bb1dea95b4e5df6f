"""Notes the environment variables that the project's own code sets. Frameworks set some too, which do not count."""

import os
import sys
from collections.abc import Callable
from functools import cache
from types import FrameType

from warpwatch.worker.origins import is_of_the_project

_INSIDE_ENVIRON = ("os", "collections.abc", "_collections_abc")


@cache
def variables_set() -> dict[str, str | None]:
    """What the project has set or removed since the first call. The dictionary keeps itself up to date."""
    changes: dict[str, str | None] = {}

    def noting(change: Callable[..., None]) -> Callable[..., None]:
        def noted(name: str | bytes, *value: str | bytes) -> None:
            change(name, *value)
            frame: FrameType | None = sys._getframe(1)
            while frame and frame.f_globals.get("__name__") in _INSIDE_ENVIRON:
                frame = frame.f_back
            if frame and is_of_the_project(frame.f_code.co_filename):
                changes[os.fsdecode(name)] = os.fsdecode(value[0]) if value else None

        return noted

    # Every way of changing `os.environ` ends in one of these two.
    os.putenv, os.unsetenv = noting(os.putenv), noting(os.unsetenv)
    return changes
