import os
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def gpucxx():
    def compile_with(arch, *arguments, cwd=None, env=None, check=True):
        command = [sys.executable, "-m", "warpwatch.emulator", f"--arch={arch}", *map(str, arguments)]
        result = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
        assert result.returncode == 0 or not check, result.stderr
        return result

    return compile_with


@pytest.fixture(scope="session")
def run_scenario(gpucxx, tmp_path_factory):
    """Runs one SCENARIO of a file in programs/, which is compiled once for each architecture and set of flags."""

    @cache
    def build(program, arch, flags):
        output = tmp_path_factory.mktemp("program") / program
        result = gpucxx(arch, *flags, "-Wall", "-Wextra", f"{program}.cu", "-o", output, cwd=PROGRAMS)
        assert result.stderr == ""
        return output

    def run(program, arch, scenario="all", order="forward", flags=()):
        return subprocess.run(
            [build(program, arch, flags), scenario],
            env=os.environ | {"WARPWATCH_EMULATOR_ORDER": order},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
            capture_output=True,
            text=True,
        )

    return run
