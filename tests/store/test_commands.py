import json
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from support.store_rows import parquet_files
from support.tool_outputs import FILES
from warpwatch.cli import export, import_, store
from warpwatch.errors import UsageError
from warpwatch.store.tables import Store

app = typer.Typer()
app.command("import")(import_.import_)
app.command("export")(export.export)
app.add_typer(store.app, name="store")


def invoke(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def exported(*words):
    return json.loads(invoke("export", "--format", "json", *words).stdout)["results"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("plain.csv", "ck.log"):
        (tmp_path / name).write_text(FILES[name])
    return tmp_path


def test_import_and_export_need_neither_project_nor_repository(folder):
    assert "5 added" in invoke("import", "plain.csv", "ck.log", "--commit", "v1.2").stdout
    assert json.loads(invoke("import", "plain.csv", "--json").stdout)["added"] == 0
    assert [row["commit"] for row in exported()] == ["abc"] * 2 + ["v1.2"] * 3
    assert [row["value"] for row in exported("--cell", "h*", "--bench", r"\(n=8")] == [1.5e-3]
    assert invoke("export").stdout.startswith("commit,cell,mode,")
    invoke("export", "-o", "new/out.json")
    assert json.loads((folder / "new/out.json").read_text())["results"] == exported()
    assert len(json.loads(invoke("export", "--format", "asv", "--json").stdout)["results"]) == 5
    assert (folder / "asv-results/benchmarks.json").exists()


def test_in_a_repository_the_commit_is_resolved():
    subprocess.run(["git", "init", "-q"], check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    invoke("import", "ck.log", "--commit", "HEAD")
    assert {row["commit"] for row in exported()} == {head}
    assert [commit["subject"] for commit in json.loads(invoke("export", "--json").stdout)["commits"]] == ["First"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["import", "missing.json"], "Cannot read missing.json"),
        (["import", "results"], "store merge"),
        (["import", "ck.log", "--store", "plain.csv"], "Cannot open the store"),
        (["export", "--store", "reslts"], "no store at reslts"),
        (["export", "--cell", "hots"], "Did you mean 'host'"),
        (["export", "--bench", "axpi"], "Did you mean 'axpy'"),
        (["export", "--bench", "("], "not a regular expression"),
        (["export", "-o", "results"], "Cannot write results"),
        (["export", "--format", "asv", "-o", "results"], "did not make it"),
    ],
)
def test_mistakes_are_explained(words, message):
    invoke("import", "plain.csv")
    with pytest.raises(UsageError, match=message):
        invoke(*words)


def test_merge_compact_and_verify(folder):
    invoke("import", "plain.csv")
    invoke("import", "ck.log", "--store", "other")
    assert "3 results" in invoke("store", "merge", "other").stdout
    assert json.loads(invoke("store", "compact", "--json").stdout)["files_after"] == 1
    assert json.loads(invoke("store", "verify", "--json").stdout)["rows"] == {"results": 5}
    (file,) = parquet_files(Store("results"))
    file.write_bytes(b"junk")
    damaged = invoke("store", "verify")
    assert damaged.exit_code == 2
    assert file.name in damaged.stderr
    assert invoke("store", "verify").exit_code == 0
