"""The other tests fork their commands from a parent that has done the imports. That must not show."""

from support.projects import Scratch


def test_a_forked_command_ends_as_a_fresh_process_does(tmp_path):
    project = Scratch(tmp_path, build_command=["sh -c 'echo error: $WORD; exit 1'"])
    project.commit()
    project.env["WORD"] = "naïve"
    commands = [["run"], ["no-such-command"]]
    forked = [project.cli(*command) for command in commands]
    project.forks = None
    fresh = [project.cli(*command) for command in commands]
    assert [done.returncode for done in forked] == [done.returncode for done in fresh] == [1, 2]
    assert [done.stderr for done in forked] == [done.stderr for done in fresh]
    assert "error: naïve" in forked[0].stdout


def test_what_python_reads_as_it_starts_takes_effect(tmp_path):
    project = Scratch(tmp_path)
    project.write({"typer.py": "raise SystemExit(42)"})
    assert project.cli("--version").returncode == 42
    (project.root / "typer.py").rename(tmp_path / "typer.py")
    assert project.cli("--version").returncode == 0
    project.env["PYTHONPATH"] = str(tmp_path)
    assert project.cli("--version").returncode == 42
