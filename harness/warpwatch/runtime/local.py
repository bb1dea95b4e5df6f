"""Runs a cell's programs on this machine, and leaves none of them behind."""

import os
import signal
import sys
import threading
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any

import psutil

from warpwatch.runtime.commands import NOT_FOUND, Command, Completed, run_to_the_end
from warpwatch.runtime.gpus import visibility

_TAG = "WARPWATCH_PROCESS"
# `make run` must not lend its job server and variables to the project's own make.
_NOT_INHERITED = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# Reads until our end of a pipe closes, which happens even under kill -9, and then does what LocalProcess.kill does.
_GUARD = """
read -r group && { read -r _; kill -s KILL -- "-$group"; }
for file in $(grep -ls -- "$0" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
"""
_POLL_SECONDS = 0.2


def _popen(argv: Sequence[str], **options: Any) -> Popen[bytes]:
    return Popen(argv, stdin=PIPE, bufsize=0, start_new_session=True, **options)


class LocalProcess:
    def __init__(self, command: Command, *, memory: int | None, merge_streams: bool = False) -> None:
        self._tag = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._completed: Completed | None = None
        self._stopped_by = ""
        self._ended = threading.Event()
        # The guard comes first, so that there is no moment at which our death would leave the program running.
        search_path = {"PATH": os.environ.get("PATH", os.defpath)}
        self._guard = _popen(["/bin/sh", "-c", _GUARD, self._tag], env=search_path, stdout=DEVNULL, stderr=DEVNULL)
        try:
            env = {**local_environment(command), _TAG: self._tag}
            errors = STDOUT if merge_streams else PIPE
            self._process = _popen(command.argv, cwd=command.cwd, env=env, stdout=PIPE, stderr=errors)
        except BaseException:
            self._guard.communicate()
            raise
        assert self._guard.stdin and self._process.stdin and self._process.stdout
        self._guard.stdin.write(b"%d\n" % self._process.pid)
        self._stdin = self._process.stdin
        self.stdout = self._process.stdout.fileno()
        self.stderr = (self._process.stderr or self._process.stdout).fileno()
        threading.Thread(target=self._wait_for_exit, args=(memory,), daemon=True).start()

    def write(self, data: bytes) -> None:
        while data:
            data = data[self._stdin.write(data) :]

    def close_input(self) -> None:
        self._stdin.close()

    def kill(self) -> None:
        """Kills the program and all that it started. Any thread may call this, since it closes no stream."""
        with self._lock:
            if self._completed is not None:
                return
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            # A daemon leaves the process group, but keeps the environment.
            for pid in psutil.pids():
                with suppress(OSError):
                    if pid != os.getpid() and self._tag.encode() in Path(f"/proc/{pid}/environ").read_bytes():
                        os.kill(pid, signal.SIGKILL)

    def stop(self, grace: float = 0.0) -> Completed:
        if self._completed is None:
            self.close_input()
            self._ended.wait(grace)
            self.kill()
            self._ended.wait()
            with self._lock:
                self._guard.kill()
                self._guard.communicate()
                with self._process:
                    self._completed = Completed(self._process.wait(), "", self._stopped_by)
        return self._completed

    def _wait_for_exit(self, memory: int | None) -> None:
        if memory is not None:
            threading.Thread(target=self._limit_memory, args=(memory,), daemon=True).start()
        # Not reaped here, so that its id cannot pass to another process before we have killed its group.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT)
        self._ended.set()
        self.kill()  # a child that it left would hold the streams open

    def _limit_memory(self, limit: int) -> None:
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            while not self._ended.wait(_POLL_SECONDS):
                if _exceeds(process, limit):
                    self._stopped_by = f"it used over {limit / 2**30:.3g} GiB of memory (warpwatch.worker_memory)"
                    self.kill()


class LocalRuntime:
    python = sys.executable
    image = ""

    def __init__(self, worker_memory: int | None = None) -> None:
        self._worker_memory = worker_memory or int(psutil.virtual_memory().total * 0.75)
        self._started: weakref.WeakSet[LocalProcess] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._closed = False

    def run(self, command: Command, timeout: float) -> Completed:
        try:
            process = self._start(command, memory=None, merge_streams=True)
        except OSError as error:
            return Completed(NOT_FOUND, f"error: cannot run {error.filename or command.argv[0]}: {error.strerror}")
        process.close_input()
        return run_to_the_end(process, timeout)

    def spawn(self, command: Command) -> LocalProcess:
        return self._start(command, memory=self._worker_memory, merge_streams=False)

    def close(self) -> None:
        """Kill what is running, and start nothing more."""
        with self._lock:
            self._closed = True
            for process in list(self._started):
                process.kill()

    def _start(self, command: Command, *, memory: int | None, merge_streams: bool) -> LocalProcess:
        with self._lock:
            if self._closed:
                raise KeyboardInterrupt
            process = LocalProcess(command, memory=memory, merge_streams=merge_streams)
            self._started.add(process)
            return process


def _exceeds(process: psutil.Process, limit: int) -> bool:
    """Says whether the process and its descendants use over `limit` bytes, counting the pages they share once."""
    family = [process]
    for member in family:
        with suppress(psutil.Error, OSError):
            for listing in Path(f"/proc/{member.pid}/task").glob("*/children"):
                family += [psutil.Process(int(pid)) for pid in listing.read_text().split()]

    def total(size: Callable[[psutil.Process], int]) -> int:
        used = 0
        for member in family:
            with suppress(psutil.Error):
                used += size(member)
        return used

    if total(lambda member: member.memory_info().rss) <= limit:
        return False
    return len(family) == 1 or total(lambda member: member.memory_full_info().pss) > limit


def local_environment(command: Command) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    inherited_path = [str(Path(entry).resolve()) for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    env |= command.env
    own_path = [command.env["PYTHONPATH"]] if "PYTHONPATH" in command.env else []
    if own_path or inherited_path:
        env["PYTHONPATH"] = os.pathsep.join(own_path + inherited_path)
    return env | (visibility(command.gpu) if command.gpu else {})
