"""The interface for running a cell's programs, whether on this machine or in a container."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from warpwatch.runtime.gpus import Gpu


@dataclass(frozen=True)
class Command:
    """A program to start, with no shell. Paths are the host's, and mean the same inside a container."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)  # on top of the runtime's own variables
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    gpu: Gpu | None = None


@dataclass(frozen=True)
class Completed:
    exit_code: int
    output: str  # both streams; the middle of a very long one is cut
    stopped_by: str = ""  # the time or memory limit that ended it, in words, with the setting that raises it
    timed_out: bool = False


class Process(Protocol):
    """A running program. Its streams are file descriptors, so that a supervisor can poll them."""

    @property
    def stdout(self) -> int: ...

    @property
    def stderr(self) -> int: ...

    def write(self, data: bytes) -> None:
        """Writes to the program's standard input, and raises OSError if it has ended."""

    def stop(self, grace: float = 0.0) -> Completed:
        """Close its input, wait `grace` seconds, kill it and all it started, and free everything. Idempotent.

        The exit code is negative for a signal, and `output` is empty: the caller has read the streams.
        """


class Runtime(Protocol):
    """Runs commands, from any thread. Its methods raise CellUnavailableError when the runtime itself fails."""

    @property
    def python(self) -> str:
        """An interpreter that can import warpwatch and asv_runner in this runtime's commands."""

    @property
    def image(self) -> str:
        """The digest of the container's image, or "" when programs run directly on this machine."""

    def run(self, command: Command, timeout: float) -> Completed: ...

    def spawn(self, command: Command) -> Process: ...
