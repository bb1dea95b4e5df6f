"""Real outputs of each tool, against facts that were read from them independently."""

import json
import re

import pytest

from warpwatch.formats.importing import ImportOptions, import_paths, read_results
from warpwatch.store.tables import Store

FORMATS = [
    *("asv", "composable-kernel", "cutlass", "google-benchmark", "nvbench", "pytest-benchmark"),
    *("rocblas-hipblaslt", "triton"),
]


def parameters(row):
    return {"function": row.benchmark, **dict(re.findall(r"(\w+)=([^,]*)", row.case))}


def is_the_one(row, facts, path):
    name, wanted = facts.get("name", ""), facts.get("params") or {}
    match facts["format"]:
        case "asv":
            commit = json.loads((path / facts["file"]).read_text())["commit_hash"] if row.benchmark == name else None
            return row.commit == commit and list(parameters(row).values())[1:] == [p.strip("'") for p in wanted]
        case "nvbench":
            return (row.benchmark, row.detail) == (name, facts["state"])
        case "triton":
            sizes = all(float(parameters(row)[key]) == value for key, value in wanted.items())
            return sizes and parameters(row)["provider"] == name.split(" (")[0]
    named = row.benchmark.endswith(name.removesuffix("_median"))
    return named and all(parameters(row)[key] == str(value) for key, value in wanted.items())


@pytest.mark.parametrize("kind", FORMATS)
def test_every_fact_is_reproduced_and_a_second_import_adds_nothing(test_data, tmp_path, kind):
    expected = json.loads((test_data / "expected.json").read_text())
    files = {test_data / name: facts for name, facts in expected.items() if facts["format"] == kind}
    assert files
    for path, facts in files.items():
        options = ImportOptions(unit="GB/s" if facts.get("unit", "") is None else "")
        imported = read_results(path, options)
        rows = [row for row in imported.rows if kind == "asv" or row.metric in ("time", "value")]
        row = next(row for row in rows if is_the_one(row, facts, path))
        assert imported.format == kind
        assert row.value == pytest.approx(facts["seconds"] or facts["value"], rel=1e-9)
        assert row.unit == ("s" if facts["seconds"] else facts["unit"] or "GB/s")
        assert row.higher_is_better == (kind == "triton")
        if kind == "asv":
            assert len({other.benchmark for other in rows if other.commit == row.commit}) == facts["benchmarks_in_file"]
        else:
            assert len(rows) == facts["count"]
            assert sum(row.status == "skipped" for row in rows) == facts.get("skipped", 0)
            assert sum(row.status == "crashed" for row in rows) == facts.get("error_rows", 0)
        if "tflops" in facts:
            assert next(row.value for row in imported.rows if row.metric == "throughput") == facts["tflops"]
        first = import_paths(Store(tmp_path), [path], options)
        assert first.files == (facts["count"] if kind == "asv" else 1)
        assert first.added == len(imported.rows)
        assert import_paths(Store(tmp_path), [path], options).added == 0
