"""Runs a program on this machine whose output is the user's to read as it comes."""

import selectors
import sys
from subprocess import PIPE, Popen

from warpwatch.runtime.commands import Command
from warpwatch.runtime.local import local_environment

_POLL_SECONDS = 0.2


def run_attached(command: Command) -> int:
    """Returns the exit code. What is not for a terminal passes through us, so that a full disk is not its failure."""
    output, errors = (None if stream.isatty() else PIPE for stream in (sys.stdout, sys.stderr))
    with (
        Popen(command.argv, env=local_environment(command), stdout=output, stderr=errors, bufsize=0) as process,
        selectors.DefaultSelector() as pipes,
    ):
        for pipe, ours in ((process.stdout, sys.stdout), (process.stderr, sys.stderr)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, (pipe, ours))
        try:
            # A daemon that the program has left may hold the pipes open.
            while pipes.get_map() and ((ready := pipes.select(_POLL_SECONDS)) or process.poll() is None):
                for pipe, ours in (key.data for key, _ in ready):
                    if not ours.buffer.write(pipe.read(1 << 16)):
                        pipes.unregister(pipe)
                    ours.buffer.flush()
            return process.wait()
        finally:
            process.kill()
