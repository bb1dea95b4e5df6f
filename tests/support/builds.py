"""Builds of scratch projects, made in this process, which is quicker than the command line."""

import subprocess
import sys

from warpwatch.measure.machine import Machine
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import load_project
from warpwatch.runtime.commands import Command
from warpwatch.runtime.local import local_environment


def build(scratch, monkeypatch, commit=None, cell=0):
    monkeypatch.setenv("WARPWATCH_CACHE", scratch.env["WARPWATCH_CACHE"])
    project = load_project(scratch.root)
    with Machine(project) as machine:
        return machine.build(project.cells[cell], source_of(project, open_repository(project), commit))


def built(scratch, monkeypatch, commit=None, cell=0):
    made = build(scratch, monkeypatch, commit, cell)
    assert made.status == "ok", f"{made.reason}\n{made.log}"
    return made


def python_says(made, code):
    """In the surroundings of the build's worker."""
    command = Command([made.python or sys.executable, "-P", "-c", code], made.folder, made.variables)
    done = subprocess.run(command.argv, env=local_environment(command), capture_output=True, text=True)
    return (done.stdout + done.stderr).strip().splitlines()[-1]
