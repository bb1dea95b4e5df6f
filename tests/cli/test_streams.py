"""Commands whose output nobody can take."""

import os
import subprocess
import sys

import pytest

import warpwatch
from support.projects import TWO_KERNELS, Scratch

CAUSES = {">/dev/full": "No space left on device", ">&-": "Bad file descriptor", "": "Broken pipe"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("streams"))
    project.env.pop("PYTHONUNBUFFERED", None)
    project.commit()
    project.commit({"value.txt": "200"})
    project.json("run")
    return project


def redirected(project, arguments, redirection):
    """Unless it is redirected, standard output is a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    command = ["sh", "-c", f'exec "$0" -m warpwatch {arguments} {redirection}', sys.executable]
    with os.fdopen(writer, "wb") as pipe:
        return subprocess.run(command, cwd=project.root, env=project.env, stdout=pipe, stderr=-1, text=True)


def stored(project):
    return len(warpwatch.load(project.root / "results").results)


@pytest.mark.parametrize(
    ("arguments", "redirection"),
    [
        *(("--help", redirection) for redirection in CAUSES),
        ("cells", ""),
        ("export", ">&-"),
        ("report --format junit", ">/dev/full"),
        ("compare HEAD~1", ""),
    ],
)
def test_lost_output_is_exit_status_2_with_one_message(project, arguments, redirection):
    done = redirected(project, arguments, redirection)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"Error: Cannot write to standard output: {CAUSES[redirection]}.")


@pytest.mark.parametrize("redirection", [">/dev/full", ">/dev/null 2>/dev/full", "<&- >&- 2>&-"])
def test_what_was_measured_is_stored(project, redirection):
    before = stored(project)
    assert redirected(project, "run --json", redirection).returncode == 2
    assert stored(project) == before + 1


def test_a_night_still_writes_its_reports(project):
    assert redirected(project, "nightly -o ../reports", "2>&1").returncode == 2
    assert "<testsuite" in (project.root.parent / "reports/junit.xml").read_text()


def test_a_stream_that_gets_nothing_may_be_closed(project):
    assert redirected(project, "--version", ">/dev/null 2>&-").returncode == 0


def test_a_kernel_under_exec_does_not_fail_for_its_output(tmp_path):
    project = Scratch(tmp_path, TWO_KERNELS, build_command=["cc -shared -fPIC k.c -o {build_cache_dir}/liba.so"])
    project.commit({"k.c": "int run(int* y) { *y = 1; return 0; }"})
    done = redirected(project, "exec --bench b.A", ">/dev/full")
    assert done.returncode == 2 and "Cannot write to standard output" in done.stderr and "Traceback" not in done.stderr
    assert "b.A" in project.cli("exec", "--bench", "b.A").stdout
