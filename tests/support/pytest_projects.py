"""Scratch projects that have pytest tests and no suite."""

import shutil

from support.projects import Scratch


def project_with_tests(folder, files, tests=("tests",), settings=None, **config):
    config = {"build_command": [], **config}
    scratch = Scratch(folder, settings={"tests": list(tests), **(settings or {})}, **config)
    shutil.rmtree(scratch.root / "benchmarks")
    scratch.commit(files)
    return scratch


def by_name(rows, metric="error"):
    """The cases' rows by the test's own name, with its parameters."""
    cases = (row for row in rows if row["kind"] == "case" and (row["metric"] == metric or row["status"] != "ok"))
    return {row["benchmark"].rpartition(".")[2] + (f"[{row['case']}]" if row["case"] else ""): row for row in cases}
