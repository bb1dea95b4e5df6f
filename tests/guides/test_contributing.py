"""CONTRIBUTING.md's worked example, applied to a copy of the package, does all that the page says."""

import json
import re
import shutil
import subprocess

from support.projects import REPOSITORY, Scratch

SUITE = """
    import os
    from pathlib import Path

    import numpy as np
    import warpwatch

    class Copy(warpwatch.Kernel):
        cases = [warpwatch.Case(timed=False)]

        def arrays(self, case, rng):
            scratch = warpwatch.Workspace(int(Path(os.environ["WARPWATCH_BUILD"], "value.txt").read_text()))
            return {"x": rng.standard_normal(64), "y": warpwatch.Output(64, "float64"), "scratch": scratch}

        def launch(self, lib, case, x, y):
            np.copyto(y, x)

        def reference(self, case, x):
            return x
"""


def test_a_metric_takes_two_files(tmp_path):
    (patch,) = re.findall(r"(?s)```diff\n(.*?)```", (REPOSITORY / "CONTRIBUTING.md").read_text())
    shutil.copytree(REPOSITORY / "harness", tmp_path / "harness")
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    assert patch.count("\n+++ ") == 2

    project = Scratch(tmp_path, SUITE)
    project.env["PYTHONPATH"] = str(tmp_path / "harness")
    project.commit()
    assert re.search(r"workspace\s+\S+\s+b.Copy +100 bytes", project.cli("run").stdout)
    project.json("nightly")
    culprit = project.commit({"value.txt": "128"})
    project.commit({"value.txt": "128 "})

    verdicts = project.json("compare", "HEAD~2", "HEAD", status=1)["verdicts"]
    assert [(row["metric"], row["ratio"]) for row in verdicts if row["verdict"] == "worse"] == [("workspace", 1.28)]
    assert project.json("bisect", "HEAD~2", "HEAD", "--metric", "workspace")["commit"] == culprit
    (alarm,) = project.json("nightly", status=1)["alarms"]
    assert (alarm["metric"], alarm["culprit"]) == ("workspace", culprit)
    (change,) = project.json("regressions", status=1)["changes"]
    assert (change["metric"], change["commit"]) == ("workspace", culprit)
    for name in ("index.html", "summary.md", "junit.xml"):
        assert "workspace 100 bytes → 128 bytes" in (project.root / "results/report" / name).read_text()
    project.cli("publish", "-o", "site")
    assert "b.Copy.workspace" in json.loads((project.root / "site/index.json").read_text())["benchmarks"]
