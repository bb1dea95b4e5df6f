"""The pipelines of ci/: linted, and their commands run against a real repository that stands in for the forge's."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.projects import REPOSITORY, Scratch
from warpwatch.records import Night
from warpwatch.store.tables import Store

CI = REPOSITORY / "ci"
WORKFLOWS = sorted((CI / "github").glob("*.yml"))
# The build fails where the value is "broken", which makes a red night cheap.
BUILD = ["sh -c '! grep -q broken value.txt'", "cp value.txt {build_cache_dir}"]
_installed = set()


class Forge(Scratch):
    """Each job gets a fresh clone; artifacts are folders."""

    def __init__(self, folder):
        super().__init__(folder, build_command=BUILD)
        self.good = self.commit({"ci/history.sh": (CI / "history.sh").read_text()})
        self.folder, self.jobs, self.runs = folder, 0, 0
        self.env.pop("WARPWATCH_WEBHOOK", None)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        # pip finds that Warpwatch is there already, and asks no index.
        self.env |= {"PIP_NO_INDEX": "1", "PIP_DRY_RUN": "1", "PIP_NO_DEPS": "1", "WARPWATCH_PACKAGE": "warpwatch"}

    def clone(self, *options):
        self.jobs += 1
        place = self.folder / f"job{self.jobs}"
        self.git("clone", "-q", *options, self.root.as_uri(), str(place))
        return place

    def shell(self, script, place, env=None):
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=place, env=self.env | (env or {}))
        return done.returncode

    def github_job(self, workflow, job, context=None):
        """Returns the workspace, and the names of the steps that failed."""
        context = {"secrets.WARPWATCH_WEBHOOK": "", **(context or {})}
        definition = yaml.safe_load((CI / "github" / workflow).read_text())["jobs"][job]
        artifacts, failed = self.folder / f"artifacts{self.runs}", []

        def filled(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: context[match[1]], str(text))

        for step in definition["steps"]:
            action, options = step.get("uses", "").partition("@")[0], step.get("with", {})
            if failed and "if" not in step:
                continue
            if action == "actions/checkout":
                depth = options.get("fetch-depth", 1)
                place = self.clone(*[f"--depth={depth}"] * bool(depth))
            elif action == "actions/upload-artifact":
                shutil.copytree(place / options["path"], artifacts / filled(options["name"]))
            elif action == "actions/download-artifact":
                for artifact in artifacts.glob(options["pattern"]):
                    shutil.copytree(artifact, place / options["path"], dirs_exist_ok=True)
            elif "pip install" in step.get("run", ""):
                if step["run"] not in _installed:
                    assert self.shell(step["run"], place) == 0
                    _installed.add(step["run"])
            elif "run" in step:
                env = {name: filled(value) for name, value in (definition.get("env", {}) | step.get("env", {})).items()}
                env |= {"GITHUB_SHA": self.git("rev-parse", "main"), "GITHUB_RUN_ID": str(self.runs)}
                env |= {"GITHUB_OUTPUT": str(place / "output"), "GITHUB_STEP_SUMMARY": str(place / "step-summary")}
                failed += [step["name"]] * bool(self.shell(step["run"], place, env))
        return place, failed


@pytest.fixture
def forge(tmp_path):
    return Forge(tmp_path)


def test_the_workflows_pass_actionlint_and_the_script_shellcheck():
    if not (shutil.which("actionlint") and shutil.which("shellcheck")):
        pytest.skip("actionlint or shellcheck is not installed: source .ci/reports")
    subprocess.run(["actionlint", *WORKFLOWS], check=True)
    subprocess.run(["shellcheck", CI / "history.sh"], check=True)


def test_the_gitlab_pipeline_fits_the_schema():
    schema = ["--builtin-schema", "vendor.gitlab-ci", "--data-transform", "gitlab-ci"]
    subprocess.run([sys.executable, "-m", "check_jsonschema", *schema, CI / "gitlab/nightly.yml"], check=True)


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_a_job_may_write_only_if_it_runs_none_of_the_projects_code(path):
    workflow = yaml.safe_load(path.read_text())
    assert workflow["permissions"] == {}
    for job in workflow["jobs"].values():
        scripts = "\n".join(step.get("run", "") for step in job["steps"])
        assert "${{" not in scripts, "an expression in a script is code, not text"
        if re.search(r"warpwatch (compare|bisect|nightly --cell)", scripts):
            assert job["permissions"] == {"contents": "read"}
            assert job["steps"][0]["with"]["persist-credentials"] is False


def test_githubs_nightly_keeps_its_history_and_turns_red(forge):
    place, _ = forge.github_job("nightly.yml", "cells")
    (cell,) = json.loads((place / "output").read_text().removeprefix("matrix="))["cells"]
    context = {"matrix.cell.name": cell["name"], "matrix.cell.slug": cell["slug"]}
    assert forge.github_job("nightly.yml", "measure", context)[1] == []
    assert forge.github_job("nightly.yml", "verdict")[1] == []

    forge.runs += 1
    broken = forge.commit({"value.txt": "broken"}, "Break the build")
    place, failed = forge.github_job("nightly.yml", "measure", context)
    assert failed == ["Measure, confirm and bisect"]
    assert {night.head for night in Store(place / "warpwatch-store").rows(Night)} == {broken}
    place, failed = forge.github_job("nightly.yml", "verdict")
    assert failed == ["Conclude the night"]
    assert f"`{broken[:10]}` Break the build" in (place / "step-summary").read_text()
    assert (place / "public/index.html").exists() and (place / "public/history/regressions.json").exists()

    later = forge.clone()
    assert forge.shell("bash ci/history.sh restore kept", later) == 0
    assert [night.head for night in Store(later / "kept").rows(Night, stage="finished")] == [forge.good, broken]


def test_history_is_never_saved_over_what_it_does_not_hold(forge):
    save = "mkdir -p s/t && echo $PWD > s/t/$RANDOM.parquet && bash ci/history.sh save s"
    first, second = forge.clone(), forge.clone()
    assert forge.shell(save, first) == 2
    assert forge.shell(f"bash ci/history.sh restore s && {save}", first) == 0
    kept = forge.git("rev-parse", "warpwatch-history")
    assert forge.shell(f"bash ci/history.sh restore s && {save}", second) != 0
    assert forge.git("rev-parse", "warpwatch-history") == kept


@pytest.mark.parametrize("workflow", ["pull-request.yml", "pull-request-gpu.yml"])
def test_a_pull_request_is_held_against_its_target(forge, workflow):
    forge.git("switch", "-qc", "proposal")
    forge.commit({"value.txt": "broken"})
    forge.git("switch", "-q", "main")
    forge.git("merge", "-q", "--no-ff", "-m", "As GitHub merges it", "proposal")
    place, failed = forge.github_job(workflow, "compare", {"vars.WARPWATCH_GPU_CELL || 'cuda/sm_90'": "host"})
    assert failed == ["Compare with the target branch"]
    summary = (place / "step-summary").read_text()
    assert f"against {forge.good[:10]}" in summary and "The build fails" in summary
    assert sorted(path.name for path in (place / "report").iterdir()) == ["index.html", "junit.xml", "summary.md"]


def test_a_bisection_on_demand(forge):
    broken = forge.commit({"value.txt": "broken"})
    forge.commit({"notes.txt": "later"})
    inputs = {"good": forge.good, "bad": "HEAD", "cell": "host", "bench": "", "metric": ""}
    place, failed = forge.github_job("bisect.yml", "bisect", {f"inputs.{key}": text for key, text in inputs.items()})
    assert failed == [] and broken[:10] in (place / "step-summary").read_text()


def test_gitlabs_nightly(forge):
    jobs = yaml.safe_load((CI / "gitlab/nightly.yml").read_text())
    forge.env |= {"CI_REPOSITORY_URL": forge.root.as_uri(), "CI_COMMIT_SHA": forge.good, "CI_PIPELINE_ID": "1"}
    handed_on = None
    for name in ("warpwatch-measure", "warpwatch-verdict", "pages"):
        job = jobs.get(jobs[name].get("extends"), {}) | jobs[name]
        place = forge.clone("--single-branch")
        if handed_on:
            shutil.copytree(handed_on, place / handed_on.name)
        (variables,) = job.get("parallel", {}).get("matrix", [{}])
        assert forge.shell("\n".join([*job.get("before_script", ()), *job["script"]]), place, variables) == 0
        assert forge.shell("\n".join(job.get("after_script", ())), place) == 0
        handed_on = place / job["artifacts"]["paths"][0]
    assert "No failure" in (handed_on / "summary.md").read_text() and (handed_on / "history/index.json").exists()
    assert "nights/" in forge.git("ls-tree", "-r", "warpwatch-history")
