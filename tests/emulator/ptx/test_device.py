"""Whole programs, compiled by nvcc: those that are right pass in silence, and each mistake is named by its lines."""

import os
import re
import resource
import subprocess
from functools import cache
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def scenarios(program):
    """Returns each scenario's name, and the numbers and comments of its lines that have one."""
    found, marks = {}, []
    for number, line in enumerate((PROGRAMS / f"{program}.cu").read_text().splitlines(), 1):
        if name := re.match(r"(?:KERNEL|SCENARIO)\((\w+)", line):
            found[name[1]] = marks
        elif comment := re.search(r";\s+// (.*)", line):
            marks.append((number, comment[1]))
        elif not line:
            marks = []
    return found


@pytest.fixture(scope="module")
def run(gpucxx, tmp_path_factory):
    @cache
    def build(program):
        output = tmp_path_factory.mktemp("ptx") / program
        linking = ["-rdc=true"] if program == "children" else []
        gpucxx("sm_90", "--ptx", "-std=c++17", *linking, PROGRAMS / f"{program}.cu", "-o", output)
        return output

    def run(program, *names, **variables):
        return subprocess.run(
            [build(program), *names],
            env=os.environ | {f"WARPWATCH_EMULATOR_{name.upper()}": str(value) for name, value in variables.items()},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("order", ["forward", "reverse", "random:1", "random:2"])
def test_right_kernels_pass_with_no_alarm(run, order):
    names = list(scenarios("sound"))
    result = run("sound", *names, order=order)
    assert (result.returncode, result.stderr) == (0, "")
    printed = [line for line in result.stdout.splitlines() if line not in names]
    assert printed == ["once", "4  0.50 text 1099511627776%"]
    assert len(result.stdout.splitlines()) == len(names) + 2


@pytest.mark.parametrize("name", scenarios("mistakes"))
def test_a_mistake_is_named_by_its_lines(run, name):
    marks = scenarios("mistakes")[name]
    result = run("mistakes", name)
    assert result.returncode
    first = result.stderr.partition("\n")[0]
    assert set(map(int, re.findall(r"mistakes\.cu:(\d+)", first))) == {number for number, _ in marks}
    for _, words in marks:
        assert words in first


@pytest.mark.parametrize("order", ["reverse", "random:1"])
def test_races_show_in_any_order(run, order):
    names = list(scenarios("mistakes"))
    racing = names[: names.index("unwritten_shared")]
    reports = run("mistakes", *racing, order=order).stderr
    assert set(re.findall(r"race on .*; in kernel (\w+)_kernel", reports)) == set(racing)


def test_a_race_names_both_threads_and_fails_a_program_that_passes(run):
    result = run("mistakes", "no_barrier_after_a_write")
    file = PROGRAMS / "mistakes.cu"
    assert (result.returncode, result.stdout) == (1, "no_barrier_after_a_write\n")
    assert result.stderr == (
        f"warpwatch emulator: race on byte 128 of __shared__ tile, which has 256 bytes: {file}:15 reads it in thread "
        f"(0,0,0) of block (0,0,0), and {file}:14 writes it in thread (32,0,0) of block (0,0,0), with nothing to order "
        "them; in kernel no_barrier_after_a_write_kernel\n"
    )


@pytest.mark.parametrize(
    ("allowed", "passes"),
    [
        ("mistakes.cu:64", True),
        ("a.cu, programs/mistakes.cu", True),
        ("*", True),
        ("takes.cu", False),
        ("mistakes.cu:6", False),
    ],
)
def test_an_allowed_race_has_the_result_that_a_gpu_gives(run, allowed, passes):
    result = run("mistakes", "volatile_lockstep", allow=allowed)
    assert result.stdout == "volatile_lockstep\n"
    assert (result.returncode, "race" in result.stderr) == (int(not passes), not passes)


def test_a_kernel_launches_kernels(run):
    result = run("children", "launches_in_order")
    assert (result.returncode, result.stdout, result.stderr) == (0, "launches_in_order\n", "")


def test_tensor_copies_move_the_bytes_that_a_gpu_moves(run):
    printed = "".join(run("tensor_copies", name).stdout for name in scenarios("tensor_copies"))
    assert printed == (PROGRAMS / "tensor_copies.txt").read_text()


def test_textures_give_what_a_gpu_gave(run):
    printed = run("texture_samples", "textures", "surfaces").stdout.splitlines()
    for line, recorded in zip(printed, (PROGRAMS / "texture_samples.txt").read_text().splitlines(), strict=True):
        (name, *values), (recorded_name, *expected) = line.split(), recorded.split()
        # Texels lie between 0 and 1, and a filter's weights have 8 fractional bits.
        allowed = 2**-8 if name.endswith("filtered") else 0
        assert name == recorded_name
        assert list(map(float, values)) == pytest.approx(list(map(float, expected)), rel=0, abs=allowed), name


def test_translations_are_kept_and_survive_damage(run, tmp_path, monkeypatch):
    run("sound")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = tmp_path / "warpwatch" / "emulator" / "ptx"
    folder.mkdir(parents=True)
    (folder / "old").touch()
    os.utime(folder / "old", (0, 0))
    assert run("sound", "lock").returncode == 0
    assert not (folder / "old").exists()
    (code,) = folder.glob("*.so")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert run("sound", "lock").returncode == 0
        assert "cannot run c++" in run("sound", "maximum_by_swaps").stderr
    code.write_text("damaged")
    assert run("sound", "lock").returncode == 0
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert run("sound", "lock").returncode == 0
