"""Each guide's own files and commands, run as they are printed."""

import json
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

import warpwatch
from support.guides import Reader, blocks
from support.packages import offline_index, sorter
from support.projects import Scratch
from warpwatch.records import Commit, Result
from warpwatch.store.tables import Store


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def first_project(folder):
    """With one architecture for each vendor's compiler, which is enough here. test_init.py runs the PTX cell."""
    reader = Reader(folder).follow("guides/getting-started.md", "A first project", leave_out=["warpwatch run"])
    matrix = (reader.folder / "matrix.toml").read_text()
    matrix = matrix.replace('[toolchains.ptx]\nbackend = "ptx"\narchs = ["sm_90"]\n', "")
    reader.write("matrix.toml", matrix.replace(', "sm_100", "sm_120"', "").replace(', "gfx950", "gfx1201"', ""))
    reader.run("git commit -qa --amend --no-edit")
    return reader


@pytest.fixture
def starter(tmp_path):
    return first_project(tmp_path)


def results(reader):
    return warpwatch.load(reader.folder / "results").results


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    reader = first_project(tmp_path_factory.mktemp("started"))
    reader.run("warpwatch run")
    return reader


def test_pytest(started):
    started.follow("guides/pytest.md", "Kernels as accuracy tests", "Device times, markers and tolerances")
    assert "1 passed, 3 deselected" in started.output("pytest benchmarks --warpwatch-cell emu -k")
    cases = list(ElementTree.parse(started.folder / "accuracy.xml").iter("testcase"))
    passed = sorted(case.get("name") for case in cases if case.find("skipped") is None)
    assert passed == ["Axpy[emu/gfx90a-n:1001]", "Axpy[emu/sm_80-n:1001]"]
    assert " passed" in started.output("pytest test_matmul.py")


def test_getting_started(started):
    started.follow("guides/getting-started.md", "Adding a kernel", "A first verdict")
    assert "0 failures" in started.output("warpwatch run")
    said = started.output("warpwatch compare")
    assert "1 case checked once and not timed: both builds have the same library" in said
    assert "\x1b" not in said
    assert set(results(started).query("status == 'wrong'")["benchmark"]) == {"row_sum.RowSum"}
    assert len(blocks("guides/getting-started.md", "Adding a kernel")[1].text.splitlines()) <= 25


@needs("cmake", "nvcc")
def test_cmake(starter):
    starter.write("matrix.toml", (starter.folder / "matrix.toml").read_text().replace('= ["sm_80"]', '= ["sm_90"]'))
    starter.follow("guides/cmake.md")
    assert results(starter).query("metric == 'registers'")["case"].str.contains("axpy_kernel").any()
    assert "CMake cannot use the emulator as its CUDA compiler" in starter.output("warpwatch run --cell emu")


@needs("ccache", "nvcc")
def test_slow_builds(starter):
    starter.write("matrix.toml", (starter.folder / "matrix.toml").read_text().replace('["sm_90"]', '["sm_80"]'))
    starter.follow("guides/slow-builds.md")
    logs = warpwatch.load(starter.folder / "results").builds.set_index("cell")["log"]
    assert len(logs["emu/gfx90a"]) == 2
    assert logs["cuda/sm_80"].startswith("Copied from")


def test_tests_as_cases(tmp_path):
    reader = Reader(tmp_path).follow("guides/pytest.md", "Your tests as cases")
    said = " ".join(reader.output("warpwatch bisect").split())
    assert "Divide by the length" in said and "(wrong to ok). It mends this: assert " in said
    assert set(results(reader).query("metric == 'time'")["benchmark"]) == {"tests.test_norms.test_speed"}


def test_a_script_that_prints_its_timings(tmp_path):
    rows = results(Reader(tmp_path).follow("guides/benchmark-programs.md", "A script that prints its timings"))
    assert set(rows.query("benchmark == 'sorting.sorted' and value > 0")["case"]) == {"n=100", "n=10000"}


@pytest.mark.skipif(not Path("/usr/include/benchmark/benchmark.h").exists(), reason="needs libbenchmark-dev")
def test_benchmark_programs(tmp_path):
    reader = Reader(tmp_path).follow("guides/benchmark-programs.md", "Declaring one")
    rows = results(reader).query("benchmark == 'sums.Sum/1000'")
    assert set(rows["status"]) == {"ok", "wrong"}
    assert rows["value"].dropna().between(1e-8, 1e-3).all()
    assert "Tidy the loop" in reader.output("warpwatch bisect")


def test_python_kernels(tmp_path):
    """CuPy needs a GPU: bench/python_kernels.py follows the whole page there."""
    reader = Reader(tmp_path).follow("guides/python-kernels.md", "The project")
    reader.write("matrix.toml", '[toolchains.emu]\nbackend = "emulator"\narchs = ["sm_90"]\n')
    reader.follow("guides/python-kernels.md", "Triton")
    checked = results(reader).query("metric == 'error' and status == 'ok' and case.str.contains('rows=8,')")
    assert sorted(checked["benchmark"]) == [*["softmax.Softmax"] * 2, *["softmax.Softmax.backward"] * 2]

    reader.write("matrix.toml", '[toolchains.host]\nbackend = "host"\n')
    reader.follow("guides/python-kernels.md", "PyTorch")
    metrics = results(reader).query("benchmark == 'gate.Gate' and status == 'ok'")["metric"]
    assert set(metrics) == {"error", "time", "bandwidth", "speedup:reference", "speedup:out of place"}
    for block in blocks("guides/python-kernels.md", "CuPy"):
        if block.language == "python":
            compile(block.text, block.path, "exec")


def test_asv_projects(tmp_path):
    suite = "import sorter\n\ndef track_comparisons():\n    return sorter.COMPARISONS\n"
    scratch = Scratch(tmp_path, suite)
    config = '// ours\n{"version": 1, "project": "sorter", "repo": ".", "branches": ["main"], /* b */\n'
    config += '"environment_type": "virtualenv"}'
    oldest = scratch.commit({**sorter(), "asv.conf.json": config})
    reader = Reader(tmp_path, **offline_index(tmp_path / "index"), HOME=str(tmp_path), ASV_PYTHONPATH=str(scratch.root))
    reader.folder = scratch.root
    reader.run("asv machine --yes")
    reader.run(f"asv run -E existing:{sys.executable} --set-commit-hash {oldest}")
    commits = [scratch.commit(), scratch.commit(sorter(comparisons=150)), scratch.commit()]
    reader.follow("guides/asv-projects.md")
    assert commits[1][:10] in reader.output("warpwatch bisect")
    assert (scratch.root / "asv.conf.json").read_text() == config
    rows = results(reader).query("benchmark == 'b.track_comparisons'")
    assert set(rows["source"]) == {"asv", "warpwatch"}
    assert len(rows[["cell", "device", "timer", "case", "metric", "unit", "benchmark_version"]].drop_duplicates()) == 1


def test_each_environments_old_results_go_to_its_cell(tmp_path):
    from support.tool_outputs import asv_result
    from warpwatch.jobs.import_ import import_own_results
    from warpwatch.project.config import load_project

    scratch = Scratch(tmp_path)
    scratch.commit({"asv.conf.json": '{"repo": ".", "matrix": {"numpy": ["1.26", "2.2"], "six": []}}'})
    for version in ("1.26", "2.2"):
        result = asv_result(env=f"virtualenv-py3.9-numpy{version}-six")
        scratch.write({f"results/box/{version}.json": json.dumps(result), "results/box/machine.json": "{}"})
    project = load_project(scratch.root)
    assert import_own_results(project, Store(project.store)) == 12
    assert import_own_results(project, Store(project.store)) == 0
    scratch.json("import", "results", "--store", "imported")
    assert set(warpwatch.load(scratch.root / "imported").results["cell"]) == {cell.name for cell in project.cells}
    cells = warpwatch.load(project.store).results.groupby("cell")["run"].first()
    assert cells.to_dict() == {f"host/numpy{v}": f"box/virtualenv-py3.9-numpy{v}-six" for v in ("1.26", "2.2")}
    assert [cell.name for cell in project.cells] == list(cells.index)


def test_notebooks(tmp_path, monkeypatch):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    names = [f"{number:040x}" for number in range(1, 31)]
    rows = []
    for number, name in enumerate(names):
        value = (1e-5 if number < 20 else 1.2e-5) * (1 + number % 3 / 1000)
        about = {"commit": name, "cell": "cuda/sm_90", "mode": "device", "benchmark": "dense", "case": "m=1"}
        rows += [
            Commit(commit=name, parent=names[number - 1] if number else "", date=start + timedelta(number)),
            Result(**about, metric="time", unit="s", value=value, samples=(value * 0.99, value, value * 1.01)),
            Result(**about, metric="error", value=0.25, status="ok" if number else "wrong"),
        ]
    Store(tmp_path / "results").append(rows)
    monkeypatch.chdir(tmp_path)
    made = {}
    for block in blocks("guides/notebooks.md"):
        exec(block.text, made)
    assert made["latest"].iloc[0, 0] == pytest.approx(12.024)
    assert made["relative"].iloc[-1, 0] == pytest.approx(1.2024)
    assert [change.position for changes in made["steps"].values() for change in changes] == [20]
    assert list(made["changes"].query("metric == 'time'")["commit"]) == [names[20]]
    assert made["noisiest"].iloc[0] == pytest.approx(0.01)
    assert (made["closest"].iloc[0], len(made["failures"]), made["estimate"].verdict) == (0.25, 1, "worse")
