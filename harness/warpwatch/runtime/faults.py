"""Tells a program's own failure from the machine's: a disk that takes no more, or a lack of memory."""

import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from warpwatch.errors import MachineError
from warpwatch.runtime.commands import Completed
from warpwatch.runtime.secrets import redact

_MAKE_ROOM = "Make room, or set WARPWATCH_CACHE or TMPDIR to another disk."
_FREE_MEMORY = "Free some memory, or build with fewer jobs."
_PROBE_BYTES = 1 << 16
_LONGEST_LINE = 400
# Each match ends with the system's words, and starts with what the program put just before them.
_NO_ROOM = re.compile(
    r"\S{0,8}(: '?|\] | \()(No space left on device|Disk quota exceeded)(?=['.)]*$|: '| \(os error|\"?[,')]+\]?)"
)
_DISK_FAULT = re.compile(r"\S{0,8}(: '?|\] )(Input/output error|File too large)'?$|File size limit exceeded.*")
_NO_MEMORY = re.compile(
    r"Killed signal terminated program|Killed \(program \w+\)|unable to execute command: Killed"
    r"|(died due to|terminated with) signal 9\b|^g?make\S*: \*\*\* .* (Killed|Error 137)$|^Killed$|\d+ Killed  "
    r"|Subprocess killed$|virtual memory exhausted|out of memory allocating \d+"
    r"|(ERROR|catastrophic error): out of memory$"
    r"|\S{0,8}(: |\] )Cannot allocate memory$|fork: (retry: )?Resource temporarily unavailable|: Cannot fork$"
)
# A line of source that a compiler shows, or a complaint about one. A failure to write is fatal, and names no directive.
_ABOUT_SOURCE = re.compile(
    r"\s*\d* \| |.*#\s*(error|warning|pragma)\b|.*(:\d+|\(\d+\)): (error|warning|note|remark|\*\*\*)"
    r"|\s*(?!OSError)\w+(Error|Exception): "
)


def temporary_folder() -> Path:
    """The folder that compilers use. Python's own choice would pass over one that is full."""
    return Path(os.environ.get("TMPDIR") or "/tmp")


def check_room(folders: Iterable[Path]) -> None:
    """Raises MachineError unless each folder takes a small file. That also finds a quota, or a read-only disk."""
    for folder in folders:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(os.urandom(_PROBE_BYTES))
        except OSError as error:
            raise MachineError(f"Cannot write to {folder}: {error.strerror}. {_MAKE_ROOM}") from None


def check_output(done: Completed, is_quoted: Callable[[str], bool], failure: str) -> None:
    """Raises MachineError, starting with `failure`, if the program's end or output shows a fault of the machine.

    A compiler removes its files as it fails, so the disk may have room again. `is_quoted` says whether a text
    stands in the program's input. A full disk counts even after success, since a script may go on without a file.
    """
    has_failed = done.exit_code and not done.stopped_by  # the project's own limits are no fault of the machine
    if has_failed and done.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        raise MachineError(f"{failure}: it was killed, most likely for lack of memory. {_FREE_MEMORY}")
    signs = [(_NO_ROOM, _MAKE_ROOM)]
    if has_failed:
        signs += [(_DISK_FAULT, _MAKE_ROOM), (_NO_MEMORY, _FREE_MEMORY)]
    for line in dict.fromkeys(line.rstrip() for line in done.unredacted.splitlines()):
        for sign, advice in signs:
            found = sign.search(line[-_LONGEST_LINE:].strip())
            if found and not _ABOUT_SOURCE.match(line[:_LONGEST_LINE]) and not is_quoted(found[0]):
                raise MachineError(f"{failure}: {redact(line).strip()[-_LONGEST_LINE:]}. {advice}")
