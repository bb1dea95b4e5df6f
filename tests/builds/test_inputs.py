"""What a build takes from outside its commit: variables, programs and files."""

import os
import shutil

import pytest

from support.builds import built, python_says
from support.packages import offline_index, sorter
from support.projects import Scratch, only

COPY = 'cp "{}" "$WARPWATCH_BUILD/value.txt"'
BESIDE = COPY.format('$(dirname "$0")/shim')


def value(made):
    return (made.products / "value.txt").read_text().strip()


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_a_debug_run_does_not_hide_a_regression_and_the_variable_is_named(tmp_path):
    project = Scratch(tmp_path, build_command=["sh build.sh"])
    project.commit({"build.sh": "echo $(cat value.txt)${NVCCFLAGS:+0} > $WARPWATCH_BUILD/value.txt"})
    project.env["NVCCFLAGS"] = "-G"
    assert only(project.json("run")["results"], metric="value")["value"] == 1000
    del project.env["NVCCFLAGS"]
    project.commit({"value.txt": "200"})
    done = project.cli("compare", "HEAD~1")
    assert done.returncode == 1 and "as the cached build differs in NVCCFLAGS\n" in done.stderr


@pytest.mark.parametrize("incremental", [False, True])
@pytest.mark.parametrize(
    "name", ["DEBUG", "CMAKE_BUILD_TYPE", "VARIANT_ID", "GITHUB_REF", "SPIN_TIMEOUT", "SORT_KEY", "MAX_TOKEN"]
)
def test_a_variable_that_the_build_reads_has_a_build_for_each_value(tmp_path, monkeypatch, name, incremental):
    scratch = Scratch(tmp_path, settings={"incremental": incremental}, build_command=["make OUT={build_cache_dir}"])
    scratch.commit({"Makefile": "$(OUT)/value.txt:\n\tsh tools/say.sh > $@", "tools/say.sh": f"echo ${name}"})
    seen = []
    for setting in ("1", "2", "1"):
        monkeypatch.setenv(name, setting)
        made = built(scratch, monkeypatch)
        seen.append((value(made), made.cached))
    assert seen == [("1", False), ("2", False), ("1", True)]


def test_a_variable_that_no_script_names_counts_until_it_is_ignored(tmp_path, monkeypatch):
    for settings, second in (({}, "2"), ({"ignored_inputs": ["MY_*"]}, "1")):
        command = "sh -c 'printenv $(echo my_flag | tr a-z A-Z) > $WARPWATCH_BUILD/value.txt'"
        scratch = Scratch(tmp_path / second, settings=settings, build_command=[command])
        scratch.commit()
        for setting, expected in (("1", "1"), ("2", second)):
            monkeypatch.setenv("MY_FLAG", setting)
            assert value(built(scratch, monkeypatch)) == expected


def test_two_jobs_share_a_build_that_uses_their_credentials_and_none_is_kept(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, build_command=["sh build.sh"])
    script = 'set -u; echo $CI_JOB_TOKEN $https_proxy $PIP_INDEX_URL $TMPDIR; cp value.txt "$WARPWATCH_BUILD"'
    scratch.commit({"build.sh": script, "ci/upload.sh": "echo $GITHUB_RUN_ID"})
    path, cached = os.environ["PATH"], []
    for job in ("first", "other"):
        (temporary := tmp_path / job).mkdir()
        variables = dict.fromkeys(("GITHUB_RUN_ID", "CI_PIPELINE_IID", "BUILD_NUMBER", "TMUX_PANE", "SHLVL"), job)
        variables |= dict.fromkeys(("TMPDIR", "RUNNER_TEMP", "OLDPWD", "SSH_AUTH_SOCK"), str(temporary))
        variables |= {"CI_JOB_TOKEN": f"hunter2-{job}", "MY_KEY": f"key-of-{job}", "PATH": f"{temporary}:{path}"}
        variables |= dict.fromkeys(("https_proxy", "PIP_INDEX_URL"), f"http://me:letmein-{job}@example.invalid")
        for name, setting in variables.items():
            monkeypatch.setenv(name, setting)
        cached.append(built(scratch, monkeypatch).cached)
    assert cached == [False, True]
    kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file())
    assert b"<CI_JOB_TOKEN>" in kept and b"hunter2" not in kept and b"letmein" not in kept


def test_another_program_on_the_path_is_another_build(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, build_command=["generate"])
    scratch.commit()
    for number in "12":
        program(tmp_path / number / "generate", f"echo {number} > $WARPWATCH_BUILD/value.txt")
        monkeypatch.setenv("PATH", str(tmp_path / number), prepend=os.pathsep)
        assert value(built(scratch, monkeypatch)) == number


def test_a_makefiles_pwd_is_its_own_commit(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, build_command=["make"])
    old = scratch.commit({"Makefile": "all:\n\tcp $(PWD)/value.txt $(WARPWATCH_BUILD)"})
    scratch.commit({"value.txt": "200"})
    monkeypatch.setenv("PWD", str(scratch.root))
    assert value(built(scratch, monkeypatch, old)) == "100"


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_ccache_does_not_serve_an_object_made_under_other_variables(tmp_path, monkeypatch):
    program(tmp_path / "c++", 'exec c++ $TUNING "$@"')
    matrix = f'[toolchains.host]\nbackend = "host"\ncompiler = "{tmp_path}/c++"\n'
    command = "sh -c '$GPUCXX -c k.cpp -o k.o && cp k.o $WARPWATCH_BUILD'"
    scratch = Scratch(tmp_path, matrix=matrix, settings={"ccache": True}, build_command=[command])
    scratch.commit({"k.cpp": "int twice(int x) { return x + x; }"})
    monkeypatch.setenv("TUNING", "-O0")
    slow = built(scratch, monkeypatch)
    monkeypatch.setenv("TUNING", "-O2")
    assert not built(scratch, monkeypatch).is_identical_to(slow)


def test_a_requirement_is_installed_again_for_a_variable_or_an_edit(tmp_path, monkeypatch):
    for name, setting in offline_index(tmp_path / "index").items():
        monkeypatch.setenv(name, setting)
    scratch = Scratch(tmp_path, settings={"sources": ["value.txt"]})
    config = scratch.root / "asv.conf.json"
    config.write_text(config.read_text().replace("{", '{"matrix": {"req": {"./dep": ""}}, ', 1))
    scratch.commit(sorter("dep/"))
    ask = "import sorter.built; print(sorter.COMPARISONS * sorter.built.SCALE)"
    assert python_says(built(scratch, monkeypatch), ask) == "100"
    monkeypatch.setenv("SCALE", "2")
    assert python_says(built(scratch, monkeypatch), ask) == "200"
    scratch.write(sorter("dep/", 150))
    assert python_says(built(scratch, monkeypatch), ask) == "300"


@pytest.mark.parametrize(
    ("command", "files", "shim"),
    [
        ("sh {conf_dir}/glue/b.sh", {"glue/b.sh": BESIDE}, "glue/shim"),
        ("sh '{conf_dir}/my glue/b.sh'", {"my glue/b.sh": BESIDE}, "my glue/shim"),
        ("sh {conf_dir}/b.sh", {"b.sh": BESIDE}, "shim"),
        ("sh {conf_dir}/b.sh", {"b.sh": COPY.format("${0%/*}/deep/er/shim")}, "deep/er/shim"),
        ("sh {conf_dir}/glue/b.sh", {"glue/b.sh": COPY.format("${0%/*}/../other/shim")}, "other/shim"),
        ("sh {conf_dir}/../glue/b.sh", {"../glue/b.sh": BESIDE}, "../glue/shim"),
        ("sh src/b.sh", {"src/b.sh": COPY.format("$ASV_CONF_DIR/glue/shim")}, "glue/shim"),
        ("sh src/b.sh {conf_dir}", {"src/b.sh": COPY.format("$1/glue/shim")}, "glue/shim"),
        ("make -C {conf_dir}/glue", {"glue/Makefile": "all:\n\tcp shim $(WARPWATCH_BUILD)/value.txt"}, "glue/shim"),
        ("cp {conf_dir}/shims/{env_name} {build_cache_dir}/value.txt", {}, "shims/host"),
        ("cpp -P {conf_dir}/glue/k.c {build_cache_dir}/value.txt", {"glue/k.c": '#include "../shim"'}, "shim"),
    ],
)
def test_an_ignored_file_that_the_build_reaches_renews_it(tmp_path, monkeypatch, command, files, shim):
    scratch = Scratch(tmp_path, settings={"sources": ["src"]}, build_command=[command])
    commit = scratch.commit({"src/lib.h": "", ".gitignore": "shim\nshims", shim: "1", **files})
    assert value(built(scratch, monkeypatch, commit)) == "1"
    scratch.write({"README.md": "", "out.json": "", "results/x": "", "benchmarks/b.py": "", shim: "1"})
    assert built(scratch, monkeypatch, commit).cached
    scratch.write({shim: "2"})
    assert value(built(scratch, monkeypatch, commit)) == "2"


def test_work_on_the_source_does_not_renew_an_older_commits_build(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, build_command=["sh {conf_dir}/glue/b.sh"])
    commit = scratch.commit({"glue/b.sh": f'{BESIDE}; echo built >> "$(dirname "$0")/count"', "glue/shim": "1"})
    built(scratch, monkeypatch, commit)
    built(scratch, monkeypatch, scratch.commit({"value.txt": "2"}))
    assert built(scratch, monkeypatch, commit).cached


def test_a_long_chain_of_headers_and_a_circle_of_links_are_followed(tmp_path, monkeypatch):
    scratch = Scratch(tmp_path, settings={"sources": ["value.txt"]}, build_command=["ls {conf_dir}/glue"])
    commit = scratch.commit({"glue/k.c": '#include "../deep/0.h"'})
    scratch.write({f"deep/{number}.h": f'#include "{number + 1}.h"' for number in range(500)})
    (scratch.root / "glue/circle.h").symlink_to("circle.h")
    built(scratch, monkeypatch, commit)
    scratch.write({"deep/500.h": ""})
    assert not built(scratch, monkeypatch, commit).cached


def test_a_build_during_which_an_input_was_edited_is_not_used_again(tmp_path, monkeypatch):
    edit = 'rm ../../../../edit && echo 2 > "$(dirname "$0")/shim"'
    scratch = Scratch(tmp_path, build_command=["sh {conf_dir}/glue/b.sh"])
    commit = scratch.commit({"glue/b.sh": f"{edit}; {BESIDE}", "glue/shim": "1", "../edit": ""})
    assert value(built(scratch, monkeypatch, commit)) == "2"
    scratch.write({"glue/shim": "1"})
    assert value(built(scratch, monkeypatch, commit)) == "1"
