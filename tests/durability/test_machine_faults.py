"""A build that the machine ends is no failure of its commit, and an error that quotes the machine's words is."""

import shutil

import pytest

from support.builds import build, built
from support.projects import Scratch
from warpwatch.errors import MachineError

WORDS = "cp: error writing 'x': No space left on device"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("cp value.txt /dev/full; true", "No space left on device"),
        ("cc -S k.c -o /dev/full", "No space left on device"),
        ("""python3 -c 'open("/dev/full", "wb", 0).write(b"x")'""", "No space left on device"),
        ("cc -c k.c -wrapper sh,die.sh", "Killed signal terminated program"),
        ("make", "Killed"),
        ("sh die.sh; exit", "lack of memory"),
        ("ulimit -f 1; cc -shared k.c", "File size limit exceeded"),
    ],
)
def test_a_fault_of_the_machine_ends_the_job_and_nothing_is_kept(tmp_path, monkeypatch, script, cause):
    scratch = Scratch(tmp_path, build_command=["sh build.sh"])
    files = {"k.c": "int k;", "die.sh": "kill -9 $$", "Makefile": "all:\n\texec sh die.sh", "build.sh": script}
    scratch.commit({**files, "README.md": "If you see cc: fatal error: Killed signal terminated program cc1, use -j1."})
    with pytest.raises(MachineError, match=cause):
        build(scratch, monkeypatch)
    assert not list(tmp_path.glob("cache/builds/*"))


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("c++ -c -x c++ k.cu", f"#error {WORDS}"),
        ("c++ -c -x c++ k.cu", 'static_assert(false, "No space left on device");'),
        ("c++ -c -x c++ k.cu", f'int f() {{ return say("{WORDS}"); }}'),
        ("nvcc -c k.cu", f'int f() {{ return say("{WORDS}"); }}'),
        ("sh k.cu", f'echo "{WORDS}"; exit 1'),
        ("sh k.cu", "echo No space left on device, or Killed signal terminated program; exit 1"),
        ("make -f k.cu", "$(error Disk quota exceeded)"),
        ("python3 k.cu", "raise RuntimeError('No space left on device')"),
    ],
)
def test_an_error_that_quotes_a_fault_is_the_commits(tmp_path, monkeypatch, command, text):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command.split()[0]}")
    scratch = Scratch(tmp_path, build_command=[command])
    assert build(scratch, monkeypatch, scratch.commit({"k.cu": text})).status == "build-failed"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_that_is_refused_memory_is_a_fault(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, build_command=["sh -c 'ulimit -v 150000; nvcc -c k.cu'"])
    with pytest.raises(MachineError, match="Free some memory"):
        build(scratch, monkeypatch, scratch.commit({"k.cu": "__global__ void k() {}"}))


def test_a_kept_tree_forgets_what_was_written_during_a_fault(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, settings={"incremental": True}, build_command=["sh make.sh"])
    built(scratch, monkeypatch, scratch.commit({"make.sh": "touch good.o"}))
    with pytest.raises(MachineError):
        build(scratch, monkeypatch, scratch.commit({"make.sh": "touch half.o; kill -9 $$"}))
    assert "\ngood.o\n" in built(scratch, monkeypatch, scratch.commit({"make.sh": "echo *.o"})).log


def test_no_command_holds_a_fault_against_a_commit(tmp_path):
    project = Scratch(tmp_path, build_command=["sh build.sh"])
    fault = tmp_path / "fault"
    script = f"! test -e {fault} || ! grep -q 2 value.txt || kill -9 $$; cp value.txt $WARPWATCH_BUILD"
    first, second, _ = (project.commit({"build.sh": script, "value.txt": value}) for value in "123")
    fault.touch()
    for command in (["compare", first, second], ["bisect", first, "HEAD"], ["nightly", "--branch", second]):
        done = project.cli(*command)
        assert done.returncode == 2 and "lack of memory" in done.stderr, command
    assert "build-failed" not in project.cli("export").stdout
    fault.unlink()
    assert project.json("bisect", first, "HEAD")["commit"] == second
