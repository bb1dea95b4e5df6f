"""Kill a real command at a random moment, and check what it left. bench/run_kills.py does it many times."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from support.projects import Scratch, where
from support.store_crashes import processes
from warpwatch.store import upkeep
from warpwatch.store.tables import Store

# The product is whole only at the build's end, and a daemon outlives the build's process group.
BUILD = """
    set -e
    setsid sleep 600 </dev/null >/dev/null 2>&1 &
    echo 0 >"$WARPWATCH_BUILD/value.txt"
    [ "$WARPWATCH_BACKEND" = host ] || $GPUCXX $GPUFLAGS -shared k.cu -o "$WARPWATCH_BUILD/libk.so"
    sleep 0.2
    cp value.txt "$WARPWATCH_BUILD"
"""
KERNEL = """
    #include <cuda_runtime.h>
    __global__ void fill(int* y) { y[threadIdx.x] = 1; }
    extern "C" int run(int* y) { fill<<<1, 8>>>(y); return y[7]; }
"""
SUITE = """
    import ctypes, os, signal, time
    from pathlib import Path

    PRODUCTS = Path(os.environ["WARPWATCH_BUILD"])

    def track_value(case):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
            time.sleep(600)
        time.sleep(0.05)
        if os.environ["WARPWATCH_BACKEND"] != "host":
            assert hasattr(ctypes.CDLL(str(PRODUCTS / "libk.so")), "run")
        return float((PRODUCTS / "value.txt").read_text())

    track_value.params = [0, 1, 2]
"""
MATRIX = '[toolchains.host]\nbackend = "host"\n[toolchains.emu]\nbackend = "emulator"\narchs = ["gfx90a"]\n'
CASES, IMPORTED_ROWS = 3, 200
_PRELOADED = ["warpwatch.cli.main", "warpwatch.cli.session", "warpwatch.jobs.run", "warpwatch.formats.importing"]


def _command(root, env, arguments, log, ready):
    """The real command line, in a fork that has its imports behind it, so that kills land on work."""
    from warpwatch.cli.main import main
    from warpwatch.store import writer as writer

    writer._FLUSH_SECONDS = 0.1  # or so short a run would store only at its end
    os.chdir(root)
    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(1, 2)
    sys.argv[1:] = arguments
    ready.send(None)
    main()


def _start(project, arguments, log):
    processes.set_forkserver_preload([*_PRELOADED, "pandas", "scipy.stats", "warpwatch.store.upkeep"])
    ours, theirs = processes.Pipe(duplex=False)
    process = processes.Process(target=_command, args=(project.root, project.env, arguments, log, theirs))
    process.start()
    theirs.close()
    ours.recv()
    return process


def forked_command(project, arguments):
    """The exit status, and both streams. Quicker than a fresh Python, for tests of many commands."""
    process = _start(project, arguments, log := project.root.with_name("log"))
    process.join()
    return process.exitcode, log.read_text()


class Crashes:
    def __init__(self, folder, image=None):
        box = f'[toolchains.box]\nbackend = "host"\nimage = "{image}"\n' if image else ""
        self.project = Scratch(folder, SUITE, MATRIX + box, build_command=["sh build.sh"])
        self.project.write({"build.sh": BUILD, "k.cu": KERNEL})
        self.store, self.cache = Store(self.project.root / "results"), Path(self.project.env["WARPWATCH_CACHE"])
        self.faults, self.landed, self.stored = Counter(), Counter(), set()
        self._log, self._image, self._victims = Path(folder, "log"), image, set()
        self._values, self._seconds, self._serial = {}, {}, 0

    def kill(self, job, rng):
        """`job` is import, compact or a cell. After the kill the command is run again, to its end."""
        while True:
            arguments = self._prepare(job)
            if job not in self._seconds:
                self._seconds[job] = self._finish(job, arguments)
                continue
            victim = _start(self.project, arguments, self._log)
            time.sleep(delay := rng.uniform(0, self._seconds[job]))
            victim.kill()
            victim.join()
            self._check_store()
            if victim.exitcode == -9:
                break
            self._seconds[job] = max(delay, self._seconds[job] * 0.8)
        self._victims.add(victim.pid)
        said = self._log.read_text()
        self.landed[job, "measuring" if "measuring" in said else "building" if "building" in said else "other"] += 1
        self._finish(job, arguments)

    def _prepare(self, job):
        self._serial += 1
        if job == "compact":
            for number in range(6):
                self._finish("import", self._table(f"{self._serial}-{number}"))
            return ["store", "compact"]
        if job == "import":
            return self._table(str(self._serial))
        self._values[self.project.commit({"value.txt": str(self._serial)})] = self._serial
        return ["run", "HEAD", "--cell", job, "--json"]

    def _table(self, name):
        lines = [f"imported-{name},2025-01-31,imported,{case},1,s\n" for case in range(IMPORTED_ROWS)]
        self._log.with_name("table.csv").write_text("".join(["commit,date,benchmark,case,value,unit\n", *lines]))
        self._imported = f"imported-{name}"
        return ["import", str(self._log.with_name("table.csv"))]

    def _finish(self, job, arguments):
        """Its seconds. What it reports as stored has to stay so."""
        process, started = _start(self.project, arguments, self._log), time.monotonic()
        process.join()
        seconds = time.monotonic() - started
        assert process.exitcode == 0, self._log.read_text()
        if job == "import":
            self.stored |= {("", "", self._imported, str(case)) for case in range(IMPORTED_ROWS)}
        elif job != "compact":
            rows = where(json.loads(self._log.read_text().splitlines()[-1])["results"], benchmark="b.track_value")
            assert len(rows) == CASES
            self.stored |= {(row["run"], row["cell"], row["commit"], row["case"]) for row in rows}
            self._check_leftovers()
        self._check_store()
        return seconds

    def _check_store(self):
        frame = self.store.read("results", columns=["run", "cell", "commit", "case", "value", "benchmark"])
        keys = Counter(
            ("", "", row.commit, row.case) if row.benchmark == "imported" else (row.run, row.cell, row.commit, row.case)
            for row in frame.itertuples()
        )
        ours = frame[frame["benchmark"] != "imported"]
        self.faults["lost"] += len(self.stored - keys.keys())
        self.faults["twice"] += keys.total() - len(keys)
        self.faults["half-built"] += sum(row.value != self._values[row.commit] for row in ours.itertuples())
        self.faults["damaged"] += len(upkeep.verify(self.store).damaged) if len(frame) else 0
        self.stored |= keys.keys()  # what a killed command stored must stay too

    def _check_leftovers(self):
        self.faults["processes"] += len(processes_of(self.cache))
        self.faults["locks"] += sum(map(_is_held, self.project.root.parent.rglob("*.lock")))
        unfinished = [build for build in self.cache.glob("builds/*") if not (build / "build.json").exists()]
        self.faults["files"] += len([*self.cache.glob("scratch/*"), *unfinished])
        if self._image:
            command = ["docker", "ps", "--all", "--format", '{{.Label "warpwatch.owner"}}']
            owners = subprocess.check_output(command, text=True).split()
            self.faults["containers"] += sum(int(owner.split("/")[1]) in self._victims for owner in owners)


def processes_of(cache):
    """The builds and workers of one cache, and all that they started. One that is dying gets a moment."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("WARPWATCH_BUILD", "").startswith(str(cache)):
                found.append(process)
    return [process for process in psutil.wait_procs(found, timeout=2)[1] if process.status() != "zombie"]


def _is_held(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
