"""Scratch git projects, driven through the real command line."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
FAKE_CUPY = Path(__file__).with_name("fake_cupy")
BUILD_KERNEL = """sh -c '$GPUCXX $GPUFLAGS -shared k.cu -o "$WARPWATCH_BUILD/libk.so"'"""
COPY_VALUE = "cp value.txt {build_cache_dir}/value.txt"
EMULATED = '[toolchains.emu]\nbackend = "emulator"\narchs = ["gfx90a", "sm_80"]\n'

TRACK_VALUE = """
    import os
    from pathlib import Path

    def track_value():
        return float(Path(os.environ["WARPWATCH_BUILD"], "value.txt").read_text())
"""

TWO_KERNELS = """
    import numpy as np
    import warpwatch as ww

    class A(ww.Kernel):
        library, cases = "liba.so", [ww.Case(timed=False)]

        def arrays(self, case, rng):
            return {"y": ww.Output(1, "int32")}

        def launch(self, lib, case, y):
            lib.run(y)

        def reference(self, case):
            return np.ones(1)

    class B(A):
        library = "libb.so"
"""


class Scratch:
    """A project with its own build cache. Keyword arguments go into asv.conf.json."""

    forks = None  # the tests fork their commands; the scripts in bench/ time real ones

    def __init__(self, folder, suite=TRACK_VALUE, matrix=None, settings=None, **config):
        self.root = Path(folder) / "project"
        self.env = {**os.environ, "WARPWATCH_CACHE": str(Path(folder) / "cache")}
        self.root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        ours = {**({"matrix": "matrix.toml"} if matrix else {}), **(settings or {})}
        defaults = {"version": 1, "project": "scratch", "repo": ".", "branches": ["main"], "install_command": []}
        config = {**defaults, "build_command": [COPY_VALUE], **config, "warpwatch": ours}
        self.write({"asv.conf.json": json.dumps(config), "benchmarks/__init__.py": "", "benchmarks/b.py": suite})
        self.write({"value.txt": "100", **({"matrix.toml": matrix} if matrix else {})})

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.root, text=True).strip()

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "--", ".", ":!results")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def cli(self, *arguments, module="warpwatch"):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        if self.forks and (done := self.forks.run(command, self.root, self.env)):
            return done
        return subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True, check=False)

    def json(self, *arguments, status=0):
        done = self.cli(*arguments, "--json")
        assert done.returncode == status, done.stdout[-3000:] + done.stderr
        return json.loads(done.stdout)


def where(rows, **wanted):
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def only(rows, **wanted):
    found = where(rows, **wanted)
    assert len(found) == 1, f"{len(found)} rows have {wanted} among {rows}"
    return found[0]
