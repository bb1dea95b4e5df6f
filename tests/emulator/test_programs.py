"""Right programs pass in every thread order, and each bug in faults.cu is reported where it stands."""

import re
import shutil
import signal
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
CLANG = next(filter(shutil.which, ["clang++", *(f"clang++-{version}" for version in range(22, 14, -1))]), None)


def scenarios(program, prefix="(?!stops)"):
    return set(re.findall(rf"SCENARIO\(({prefix}\w+)", (PROGRAMS / f"{program}.cu").read_text()))


def marked_faults():
    name = None
    for number, line in enumerate((PROGRAMS / "faults.cu").read_text().splitlines(), 1):
        name = next(iter(re.findall(r"SCENARIO\((\w+)", line)), name)
        if name and "  // " in line:
            yield pytest.param(name, number, line.split("  // ")[1], id=name)


def assert_passes(result, expected):
    assert (result.returncode, set(result.stdout.splitlines()), result.stderr) == (0, expected, "")


def report_of(result):
    assert result.returncode == -signal.SIGABRT
    (line,) = result.stderr.splitlines()
    assert line.startswith("warpwatch emulator: ")
    return line


@pytest.mark.parametrize("order", ["forward", "reverse", "random:7"])
@pytest.mark.parametrize("arch", ["gfx90a", "sm_80"])
@pytest.mark.parametrize("program", ["language", "warps", "answers", "everyday"])
def test_right_programs_pass(run_scenario, program, arch, order):
    assert_passes(run_scenario(program, arch, order=order), scenarios(program))


@pytest.mark.parametrize("order", ["forward", "reverse", "random:7"])
def test_a_wave_runs_in_lockstep(run_scenario, order):
    assert_passes(run_scenario("lockstep", "gfx90a", order=order), scenarios("lockstep"))


@pytest.mark.parametrize("program", ["answers", "everyday"])
def test_what_cannot_be_imitated_stops_at_its_line(run_scenario, program):
    lines = (PROGRAMS / f"{program}.cu").read_text().splitlines()
    for scenario in scenarios(program, "stops"):
        report = report_of(run_scenario(program, "gfx90a", scenario))
        number = int(re.search(rf"{program}\.cu:(\d+): ", report)[1])
        assert lines[number - 1].split("  // ")[1] in report


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100", "gfx1201", "sm_80"])
def test_matrix_instructions(run_scenario, arch):
    assert_passes(run_scenario("matrices", arch, order="random:1"), scenarios("matrices", arch))


@pytest.mark.skipif(CLANG is None, reason="clang++ is not installed")
@pytest.mark.parametrize("program", ["language", "warps", "answers", "lockstep"])
def test_clang_as_the_host_compiler(run_scenario, program):
    assert_passes(run_scenario(program, "gfx90a", flags=(f"--host-compiler={CLANG}",)), scenarios(program))


def test_the_portable_fibers_and_full_optimisation(run_scenario):
    flags = ("-DWARPWATCH_EMULATOR_UCONTEXT", "-O3", "-DNDEBUG")
    assert_passes(run_scenario("warps", "gfx1100", flags=flags), scenarios("warps"))


@pytest.mark.parametrize(("scenario", "line", "words"), list(marked_faults()))
def test_a_fault_names_its_line_kernel_and_block(run_scenario, scenario, line, words):
    report = report_of(run_scenario("faults", "sm_80", scenario))
    assert f"faults.cu:{line}: " in report
    assert words in report
    assert f"in kernel {scenario}_kernel, block (" in report


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("small_overrun", "a write at byte 12 of an allocation of 12 bytes"),
        ("dynamic_overrun", "a write at byte 16000 of 16 bytes of dynamic shared memory"),
        ("endless_recursion", "stack overflow"),
    ],
)
def test_a_fault_without_a_line_names_its_kernel(run_scenario, scenario, words):
    report = report_of(run_scenario("faults", "sm_80", scenario))
    assert words in report
    assert f"in kernel {scenario}_kernel" in report


def test_an_unknown_order_is_refused(run_scenario):
    assert "use forward, reverse or random:SEED" in report_of(run_scenario("warps", "sm_80", order="random"))


@pytest.mark.parametrize("arch", ["gfx90a", "sm_80"])
def test_odd_spellings_survive_the_rewriter(run_scenario, arch):
    assert_passes(run_scenario("spellings", arch, flags=("-w",)), scenarios("spellings"))
