import json

import pytest

from support.projects import Scratch, only
from support.tool_outputs import FILES
from warpwatch.measure.machine import Machine
from warpwatch.measure.request import Request
from warpwatch.project.checkout import open_repository, source_of
from warpwatch.project.config import load_project
from warpwatch.records import Result

CK = "a: dim 2, lengths {8, 4}, strides {4, 1}\nPerf: %s ms, 12.5 TFlops, 200 GB/s, Gemm<8>\n"
COPY = ["sh -c 'cp *.txt *.sh $WARPWATCH_BUILD'"]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    programs = {
        "nvbench": "cp {build_cache_dir}/nvbench.txt {output}",
        "rocblas": "cat {build_cache_dir}/rocblas.txt",
        "ck": "sh -c 'cat {build_cache_dir}/ck.txt; exit 1'",
        "says": "sh -c 'echo Verification FAILED at 3 >&2; exit 1'",
        "dies": "sh -c 'cat {build_cache_dir}/rocblas.txt; kill -SEGV $$'",
        "mute": "true",
        "typo": "bench.shh",
        "hangs": {"command": "sleep 60", "timeout": 0.2},
    }
    scratch = Scratch(folder, settings={"programs": programs}, build_command=COPY)
    wrong = CK % 1 + "Error: Incorrect results!\n" + (CK % 2).splitlines()[1].replace("<8>", "<16>")
    scratch.commit(
        {"nvbench.txt": FILES["nvbench.json"], "rocblas.txt": FILES["rocblas.csv"], "ck.txt": wrong, "bench.sh": ""}
    )
    project = load_project(scratch.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPWATCH_CACHE", str(folder / "cache"))
        with Machine(project) as machine:
            made = machine.build(project.cells[0], source_of(project, open_repository(project), None))
            return {row.benchmark: row for row in machine.measure([made], Request()) if isinstance(row, Result)}


@pytest.mark.parametrize(
    ("benchmark_name", "status", "value", "words"),
    [
        ("b.track_value", "ok", 100, ""),
        ("nvbench.copy", "ok", 0.25, ""),
        ("rocblas.gemm", "ok", 22.5e-6, ""),
        ("ck.Gemm<8>", "wrong", None, "Incorrect results"),
        ("ck.Gemm<16>", "ok", 2e-3, ""),
        ("says", "wrong", None, "Verification FAILED at 3"),
        ("dies", "crashed", None, "signal 11"),
        ("mute", "crashed", None, "its output"),
        ("typo", "crashed", None, "Did you mean 'bench.sh'"),
        ("hangs", "timeout", None, "programs.hangs.timeout"),
    ],
)
def test_each_outcome_is_a_row(rows, benchmark_name, status, value, words):
    row = rows[benchmark_name]
    assert (row.status, row.value) == (status, value and pytest.approx(value))
    assert words in row.reason


def test_a_slower_program_is_convicted_and_bisected(tmp_path):
    programs = {"ck": "cat {build_cache_dir}/ck.txt", "other": f"touch {tmp_path}/ran"}
    scratch = Scratch(tmp_path, settings={"programs": programs}, build_command=COPY, benchmark_dir="none")
    times = [1, 1.001, 1.3, 1.301]
    commits = [scratch.commit({"ck.txt": CK % time, "bench.sh": ""}) for time in times]
    verdict = only(scratch.json("compare", commits[0], "--bench", r"^ck\.", status=1)["verdicts"], metric="time")
    assert (verdict["verdict"], verdict["ratio"]) == ("worse", pytest.approx(1.301))
    assert (verdict["timer"], verdict["pairing"]) == ("composable-kernel", "process pairs")
    assert scratch.json("bisect", commits[0], "HEAD", "--bench", r"^ck\.")["commit"] == commits[2]
    assert not (tmp_path / "ran").exists()


def test_the_commit_that_crashes_a_program_is_found(tmp_path):
    scratch = Scratch(tmp_path, settings={"programs": {"ck": "sh {build_cache_dir}/bench.sh"}}, build_command=COPY)
    scripts = [f"printf '{CK % 1}' # {number}" if number < 2 else f"exit {number}" for number in range(4)]
    commits = [scratch.commit({"bench.sh": script}) for script in scripts]
    found = scratch.json("bisect", commits[0], "HEAD")
    assert found["commit"] == commits[2], json.dumps(found)


def test_a_script_is_read_by_its_pattern_and_imports_the_commits_package(tmp_path):
    script = {"command": "python {conf_dir}/bench.py", "pattern": r"(?P<name>\w+) n=(?P<n>\d+): (?P<value>\S+)"}
    programs = {"script": {**script, "unit": "us"}, "unitless": script}
    scratch = Scratch(tmp_path, settings={"programs": programs}, build_command=[], benchmark_dir="none")
    scratch.commit({"norms.py": "COST = 10"})
    scratch.write({"norms.py": "COST = 13", "bench.py": "import norms\nprint('forward n=8:', norms.COST)"})
    answer = scratch.json("compare", "HEAD", status=1)
    verdict = only(answer["verdicts"], benchmark="script.forward", case="n=8")
    assert (verdict["verdict"], verdict["pairing"]) == ("worse", "process pairs")
    assert (verdict["base_value"], verdict["head_value"]) == pytest.approx((10e-6, 13e-6))
    assert "its output, line 1: the value has no unit" in only(answer["verdicts"], benchmark="unitless")["reason"]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ({"pattern": "took ("}, "programs.p.pattern: 'took (' is not a regular expression"),
        ({"pattern": r"(?P<name>\w+) \d+"}, "programs.p.pattern: the pattern must mark the number"),
        ({"unit": "ms"}, '"unit" is for the values that a "pattern" finds'),
        ({"pattern": r"(\d+)", "unit": "msex"}, "programs.p.unit: 'msex' is not a known unit"),
    ],
)
def test_a_mistaken_pattern_or_unit_is_refused(tmp_path, program, words):
    scratch = Scratch(tmp_path, settings={"programs": {"p": {"command": "echo 1", **program}}})
    scratch.commit()
    done = scratch.cli("run")
    assert done.returncode == 2 and words in " ".join(done.stderr.split())
