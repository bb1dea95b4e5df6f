"""--cell and --bench choose the same things in every command, and in a threshold."""

import json

import pytest

from support.projects import EMULATED, TRACK_VALUE, Scratch

SUITE = TRACK_VALUE.replace("()", "(n)", 1) + "\n    track_value.params = [1, 2]\n"
SUITE += "".join(f"\n    def track_other_{number}():\n        return 1\n" for number in range(13))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    thresholds = [{"cell": "emu", "bench": "track_value$", "percent": 50}]
    matrix = EMULATED + '[toolchains.host]\nbackend = "host"\n'
    project = Scratch(tmp_path_factory.mktemp("selection"), SUITE, matrix, {"thresholds": thresholds})
    project.commit()
    project.commit({"value.txt": "110"})
    project.json("run")
    return project


@pytest.mark.parametrize(
    ("cell", "bench", "count"),
    [
        ("emu", "track_value$", 4),
        ("*/sm_80", r"value\(param1=2\)", 1),
        ("host", "_1", 4),
        ("host", "b.track_value(param1=2)", 1),
    ],
)
def test_measuring_and_reading_choose_alike(project, cell, bench, count):
    def chosen(command):
        rows = project.json(command, "--cell", cell, "--bench", bench)["results"]
        return {(row["cell"], row["benchmark"], row["case"]) for row in rows}

    assert chosen("run") == chosen("export") and len(chosen("export")) == count


def test_a_range_in_the_place_of_a_revision_is_told_how_to_write_it(project):
    done = project.cli("compare", "HEAD~..HEAD")
    assert done.returncode == 2 and "Give its ends apart" in done.stderr


def test_a_threshold_chooses_as_the_options_do(project):
    done = project.cli("compare", "HEAD~", "HEAD", "--bench", r"value\(param1=1", "--json")
    verdicts = {row["cell"]: row["verdict"] for row in json.loads(done.stdout)["verdicts"]}
    assert verdicts == {"emu/gfx90a": "same", "emu/sm_80": "same", "host": "worse"}


@pytest.mark.parametrize("command", ["run", "export", "regressions", "publish"])
def test_a_pattern_that_matches_nothing_is_refused_with_the_names(project, command):
    done = project.cli(command, "--cell", "host", "--bench", "track_valeu")
    assert done.returncode == 2 and "Did you mean 'track_value'" in done.stderr and " and 2 more." in done.stderr


@pytest.mark.parametrize(
    ("name", "metric", "unit", "levels"), [("gemm", "bandwidth", "GB/s", (900, 450)), ("peak", "time", "us", (10, 20))]
)
def test_no_imported_name_is_reserved(tmp_path, name, metric, unit, levels):
    project = Scratch(tmp_path)
    rows = "".join(f"{number},{name},{metric},{levels[number > 15]},{unit}\n" for number in range(1, 31))
    project.write({"rows.csv": f"commit,benchmark,metric,value,unit\n{rows}"})
    project.json("import", "rows.csv")
    (change,) = project.json("regressions", status=1)["changes"]
    assert (change["benchmark"], change["commit"], change["state"]) == (name, "16", "open")
