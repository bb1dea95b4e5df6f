"""Runs `python -m warpwatch` in a fork of a process that has done the imports, which are most of a short command.

The fork has the command's arguments, variables, folder and streams. It joins its threads and runs its exit handlers.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from pathlib import Path

# Python, the loader or an imported package reads these as it starts, so a command that changes one is not forked.
READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "HOME", "TMP", "TEMP", "OMP_", "OPENBLAS_", "ARROW_", "NPY_")
SLOW = ["pandas", "pyarrow.dataset", "scipy.special", "rich.console", "rich.table", "jinja2", "warpwatch.cli.main"]
PACKAGES = ["warpwatch.jobs", "warpwatch.reports.terminal", "warpwatch.formats.readers", "warpwatch.formats.writers"]
# These import asv or Dask, which change the whole process as they load.
LEFT_OUT = ("warpwatch.jobs.publish", "warpwatch.jobs.agent")


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


class Parent:
    """The tests' end of a process that forks commands. It ends when they do, since its socket closes."""

    def __init__(self, env):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            self._process = subprocess.Popen(command, env=env, cwd="/", pass_fds=[theirs.fileno()], **streams)
        self.modules = set(self._socket.recv(1 << 16).decode().split())
        assert self.modules, "the process that forks commands could not import Warpwatch"
        atexit.register(self._close)

    def _close(self):
        self._socket.close()
        self._process.wait()

    def run(self, command, cwd, env, seed):
        readers, writers = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        request = json.dumps([command[3:], str(cwd), seed, {name: os.fspath(value) for name, value in env.items()}])
        socket.send_fds(self._socket, [request.encode()], writers)
        for writer in writers:
            os.close(writer)
        with os.fdopen(readers[0]) as news, ThreadPoolExecutor(2) as pool:
            texts = pool.map(_read_all, readers[1:])
            pid = int(news.readline())
            try:
                status = int(news.readline())
            except BaseException:  # the test has timed out, or was interrupted
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
            return subprocess.CompletedProcess(command, status, *texts)


def _read_all(descriptor):
    with os.fdopen(descriptor) as stream:
        return stream.read()


class Forks:
    def __init__(self, next_seed):
        self._next_seed = next_seed
        self._env, self._lock, self._parents = dict(os.environ), threading.Lock(), {}
        # Forks share their parent's hash seed. With two in turn, output that depends on a set's order still varies.
        self._turns = cycle(range(2))

    def run(self, command, cwd, env):
        """Does as `subprocess.run` with captured text. Returns None if the command needs a process of its own."""
        if command[1:3] == ["-m", "warpwatch"] and _read_at_start(env) == _read_at_start(self._env):
            with self._lock:
                if (turn := next(self._turns)) not in self._parents:
                    self._parents[turn] = Parent(self._env)
            # `python -m` would import a namesake in the folder in place of a module that the parent has.
            if not self._parents[turn].modules & {path.name.partition(".")[0] for path in Path(cwd).iterdir()}:
                return self._parents[turn].run(command, cwd, env, self._next_seed())
        return None


def _import_all():
    names = list(SLOW)
    for package in PACKAGES:
        names += [each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")]
    for name in names:
        if name not in LEFT_OUT:
            importlib.import_module(name)
    gc.freeze()  # a collection would copy every page of the parent


def _await_fork(requests):
    """Serves until the tests end. It returns only in a fork, with the request that the fork is to run."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 1 << 20, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    # This fork only waits for the next, to tell the tests how it ended.
    requests.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    news, *streams = descriptors
    if pid := os.fork():
        with suppress(BrokenPipeError):
            os.write(news, b"%d\n" % pid)
            os.write(news, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
    for descriptor in descriptors:
        os.close(descriptor)
    return json.loads(request)


def _leave(statuses):
    """Runs after every other exit handler. Taking the imported modules apart would copy all of the parent's pages."""
    if statuses and isinstance(statuses[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    atexit.register(_leave, _statuses := [])
    _import_all()
    _draw_seeds_from = runpy.run_path(str(Path(__file__).with_name("seeds.py")))["draw_seeds_from"]
    _requests = socket.socket(fileno=int(sys.argv[1]))
    _requests.send(" ".join(name for name in sys.modules if "." not in name).encode())
    sys.argv[1:], _folder, _seed, _env = _await_fork(_requests)
    _draw_seeds_from(_seed)
    os.chdir(_folder)
    os.environ.clear()
    os.environ.update(_env)
    sys.path.insert(0, str(Path.cwd()))
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    try:
        runpy.run_module("warpwatch", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        _statuses.append(ending.code or 0)
        raise
