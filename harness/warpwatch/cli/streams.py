"""Standard streams that never raise, so that a job stores its results even when nobody can read its output."""

import io
import os
import sys
from typing import Any, TextIO


class _Descriptor(io.FileIO):
    """Remembers the first failure to write, and drops all that comes after it."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        left = memoryview(data)
        while left and self.failure is None:
            try:
                left = left[os.write(self.fileno(), left) :]
            except OSError as error:
                self.failure = error
        return len(data)


class Streams:
    """Takes the place of sys.stdout and sys.stderr. Typer and Rich would each turn a closed pipe into exit status 1."""

    def __init__(self) -> None:
        # A closed descriptor's number would go to the next file that is opened, and our output into that file.
        while (spare := os.open(os.devnull, os.O_RDONLY)) <= 2:
            os.set_inheritable(spare, True)
        os.close(spare)
        self._output, self._errors = (_Descriptor(number, "w", closefd=False) for number in (1, 2))
        sys.stdout, sys.stderr = _as_text(self._output, sys.stdout), _as_text(self._errors, sys.stderr)

    def failure(self) -> str:
        """Writes what is waiting, and returns a message if any output has been lost, and otherwise ""."""
        sys.stdout.flush()
        sys.stderr.flush()
        for name, descriptor in (("standard output", self._output), ("standard error", self._errors)):
            if error := descriptor.failure:
                advice = "Send it to a reader or a file that takes all of it. What was measured is stored."
                return f"Cannot write to {name}: {error.strerror}. {advice}"
        return ""


def _as_text(descriptor: _Descriptor, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(descriptor, encoding, "backslashreplace", line_buffering=True)
