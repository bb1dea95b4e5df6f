"""Awkward names stay data in every command, and secrets reach nothing that is kept."""

import json

import pytest

import warpwatch
from support.projects import TRACK_VALUE, Scratch, only
from support.run_crashes import forked_command
from warpwatch.runtime.logs import BoundedLog
from warpwatch.runtime.secrets import redact

OLD, NEW = "--output=pwned", 'it\'s/"a";$(touch${IFS}pwned)'
CASE = "-a 'b' \"c\"/../d"
STORE = "-st 'o\"re"
TOKEN = "tok_9f8e7d6c5b4a39281706f5e4d3c2b1a0"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END KEY-----"
SUITE = f"""{TRACK_VALUE}
    def track_named(name):
        return track_value()

    track_named.params = [{CASE!r}]

    def track_leak():
        if track_value() > 100:
            print(dict(os.environ))
            raise RuntimeError("x" * 460 + os.environ["API_TOKEN"] + os.environ["SIGNING_KEY"])
        return 1
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    commands = ["env", "cp value.txt {build_cache_dir}", 'cp -- "-it\'s a file" {build_cache_dir}']
    scratch = Scratch(tmp_path_factory.mktemp("names") / "-my 'odd' \"folder\"", SUITE, build_command=commands)
    scratch.env |= {"API_TOKEN": TOKEN, "SIGNING_KEY": KEY, "PROXY": "http://me:letmein99@127.0.0.1:9"}
    scratch.git("update-ref", f"refs/heads/{OLD}", scratch.commit({"-it's a file": "", ".gitignore": "-st*\n-o*"}))
    scratch.git("update-ref", f"refs/tags/{NEW}", scratch.commit({"value.txt": "200"}, "--amend $(touch pwned)"))
    return scratch


@pytest.fixture(scope="module")
def said(project):
    """What each command printed."""
    named, store = f"--bench={CASE[:6]}", f"--store={STORE}"
    commands = {
        "run": (1, ["run", store, "--json", "--", f"{OLD}..{NEW}"]),
        "compare": (1, ["compare", store, named, "--json", "--", OLD, NEW]),
        "bisect": (0, ["bisect", store, named, "--metric=value", "--json", "--", OLD, NEW]),
        "nightly": (1, ["nightly", store, f"--branch={NEW}", f"--night={CASE}", "--bench=leak"]),
        "accept": (0, ["accept", store, f"--reason={CASE}", "--", NEW]),
        "csv": (0, ["export", store, "--format=csv", "--output=-o 'ut.csv"]),
        "import": (0, ["import", f"--store={STORE} 2", "--", "-o 'ut.csv"]),
        "merge": (0, ["store", "merge", store, "--", f"{STORE} 2"]),
        "html": (0, ["report", store, "--format=html", "--output=-o html"]),
        "markdown": (0, ["report", store, "--format=markdown", "--output=-o.md"]),
        "junit": (0, ["report", store, "--format=junit", "--output=-o.xml"]),
        "asv": (0, ["export", store, "--format=asv", "--output=-o asv"]),
        "unknown": (2, ["run", store, "--", "--upload-pack=touch pwned"]),
    }
    printed = {}
    for name, (status, arguments) in commands.items():
        exit_status, printed[name] = forked_command(project, arguments)
        assert exit_status == status and "Traceback" not in printed[name], (name, printed[name])
    return printed


def answer(output):
    return json.loads(output.splitlines()[-1])


def test_names_stay_data(project, said):
    head = project.git("rev-parse", "HEAD")
    row = only(answer(said["run"])["results"], benchmark="b.track_named")
    assert (row["commit"], row["value"]) == (head, 200) and '"c"/../d' in row["case"]
    assert only(answer(said["compare"])["verdicts"], case=row["case"])["verdict"] == "worse"
    assert answer(said["bisect"])["commit"] == head
    assert row["case"] in set(warpwatch.load(project.root / f"{STORE} 2").results["case"])
    assert "names no commit" in said["unknown"]
    assert not list(project.root.parent.rglob("pwned*"))


def test_secrets_reach_neither_the_store_nor_a_report(project, said):
    tables = warpwatch.load(project.root / STORE)
    outputs = [path for top in project.root.glob("-o*") for path in (top, *top.rglob("*")) if path.is_file()]
    texts = [table.to_csv() for table in (tables.results, tables.builds, tables.verdicts)]
    texts += [path.read_text(errors="replace") for path in outputs]
    kept = "".join([*texts, *said.values()])
    assert "API_TOKEN=<API_TOKEN>" in kept and "xxx<API_TOKEN>" in kept
    assert not [part for part in (TOKEN[:12], TOKEN[-12:], "letmein99", *KEY.splitlines()[1:3]) if part in kept]


@pytest.mark.parametrize("cut", range(12, len(TOKEN) - 11))
def test_a_secret_that_a_log_cuts_in_two_is_hidden(monkeypatch, cut):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    log = BoundedLog(half=cut)
    log.add(f"{TOKEN} and so on, to the end: {TOKEN}".encode())
    assert log.text().startswith("<API_TOKEN>\n") and log.text().endswith("\n<API_TOKEN>")


def test_innocent_text_that_starts_like_a_secret_is_kept(monkeypatch):
    monkeypatch.setenv("CHAT_WEBHOOK", "https://chat.example.invalid/hooks/T0123456789abcdef")
    monkeypatch.setenv("SSH_KEY", "/home/runner/jobs/keys/deploy")
    text = "see https://chat.example.invalid/help and /home/runner/jobs/k.cu"
    assert redact(text) == text
