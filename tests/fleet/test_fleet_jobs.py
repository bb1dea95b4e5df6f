"""Jobs on one fleet: a builder with no GPU, a GPU with no compiler, another compiler, and another Warpwatch."""

import os
import shutil

import psutil
import pytest

import warpwatch
from support.fleets import Fleet, finish, wait_for
from support.projects import Scratch, only
from support.pytest_projects import project_with_tests

CUDA = '[toolchains.cuda]\nbackend = "cuda"\ncompiler = "fleet-nvcc"\narchs = ["sm_90", "sm_80"]\n'
BUILD = """sh -c 'cp value.txt "$WARPWATCH_BUILD" && echo $AGENT > "$WARPWATCH_BUILD/builder"'"""
SUITE = """
    import os
    from pathlib import Path

    PRODUCTS = Path(os.environ["WARPWATCH_BUILD"])

    def track_value():
        return float((PRODUCTS / "value.txt").read_text())

    def track_hosts():
        return 10 * int((PRODUCTS / "builder").read_text()[0]) + int(os.environ["AGENT"][0])
"""
AGENTS_SECRET, CLIENTS_SECRET = "hunter2-of-the-agent", "hunter2-of-the-client"


@pytest.fixture(scope="module")
def fleet(isolation, tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.stock_scheduler()
        env = {"DEPLOY_TOKEN": AGENTS_SECRET}
        fleet.agent("1-builder", "--slots", "2", nvcc="13.0", env=env)
        fleet.agent("2-gpu", "--slots", "0", gpu="9.0", env=env)
        fleet.agent("3-older", nvcc="12.9", env=env)
        fleet.agent("4-stranger", gpu="8.0", nvcc="13.0", version="0.0.9")
        yield fleet.joined()


def test_builds_travel_to_the_gpu_and_a_cell_without_one_is_compiled(fleet, tmp_path):
    unoffered = '[toolchains.rocm]\nbackend = "rocm"\ncompiler = "no-hipcc"\narchs = ["gfx942"]\nrequire = "build"\n'
    project = Scratch(tmp_path, SUITE, CUDA + unoffered, build_command=[BUILD])
    first = project.commit()
    commits = [project.commit({"value.txt": str(value)}) for value in (1, 2, 3)]
    answer = fleet.json(project, "run", f"{first}..HEAD", "--wait", "1", status=3)
    rows = answer["results"]
    for value, commit in enumerate(commits, 1):
        row = only(rows, commit=commit, benchmark="b.track_value")
        assert (row["value"], row["cell"], row["mode"], row["device"]) == (
            value,
            "cuda/sm_90",
            "device",
            "Stand-in 9.0",
        )
        assert only(rows, commit=commit, benchmark="b.track_hosts")["value"] == 12
        compiled = only(rows, commit=commit, cell="cuda/sm_80")
        assert (compiled["mode"], compiled["status"], compiled["compiler"]) == ("compiled", "ok", "nvcc 13.0.1")
    assert "no host can build it" in answer["unmeasured"]["rocm/gfx942"]
    assert "no no-hipcc on this machine" in answer["unmeasured"]["rocm/gfx942"]
    assert answer["said"].count("Waiting up to 1 s") == 1
    assert f"is refused: it has Warpwatch 0.0.9, and this is {warpwatch.__version__}" in answer["said"]
    assert not (fleet.folder / "4-stranger/cache").exists()
    assert len(warpwatch.load(project.root / "results").results) == len(rows)

    again = fleet.json(project, "run", "HEAD", "--cell", "cuda/sm_90")
    assert "building" not in again["said"]


def test_both_sides_of_a_pair_go_to_one_gpu(fleet, tmp_path):
    project = Scratch(tmp_path, SUITE, CUDA, build_command=[BUILD])
    project.commit()
    project.write({"value.txt": "150"})
    answer = fleet.json(project, "compare", "HEAD", "--cell", "cuda/sm_90", status=1)
    verdict = only(answer["verdicts"], benchmark="b.track_value")
    assert (verdict["verdict"], verdict["ratio"], verdict["device"]) == ("worse", pytest.approx(1.5), "Stand-in 9.0")
    hosts = only(answer["verdicts"], benchmark="b.track_hosts")
    assert (hosts["base_value"], hosts["head_value"]) == (12, 12)


def test_a_build_that_names_its_own_folder_is_not_moved(fleet, tmp_path):
    project = Scratch(
        tmp_path, SUITE, CUDA, build_command=[BUILD, "ln -s {build_cache_dir}/builder {build_cache_dir}/l"]
    )
    project.commit()
    answer = fleet.json(project, "run", "--cell", "cuda/sm_90", "--wait", "0", status=3)
    assert "2-gpu: the build cannot be moved there, and no fleet-nvcc" in answer["unmeasured"]["cuda/sm_90"]


def test_the_project_travels_whole_and_secrets_do_not(fleet, tmp_path):
    suite = """
        import os
        from pathlib import Path

        from helped import ANSWER

        def track_answer():
            assert "RELEASE_TOKEN" not in os.environ and not Path(os.environ["ASV_CONF_DIR"], ".env").exists()
            assert "--- the project ---" not in __file__ + os.environ["ASV_CONF_DIR"]
            products = Path(os.environ["WARPWATCH_BUILD"])
            assert (products / "described").read_text() == "v1.0\\n" and (products / "big").stat().st_size == 9 << 20
            return ANSWER + float(Path(__file__).with_name("it's data.txt").read_text())

        def track_leak():
            print(dict(os.environ))
            raise RuntimeError(os.environ["DEPLOY_TOKEN"])
    """
    script = 'env; git describe --tags >"$1/described" && test -L link && ./-tool "$1"'
    command = "sh {conf_dir}/build.sh {build_cache_dir}"
    project = Scratch(tmp_path / "--- the project ---", suite, build_command=[command])
    project.env["RELEASE_TOKEN"] = CLIENTS_SECRET
    project.write(
        {"-tool": '#!/bin/sh\ncp big "$1"', ".gitignore": ".env", ".env": CLIENTS_SECRET, "big": "x" * (9 << 20)}
    )
    (project.root / "-tool").chmod(0o755)
    (project.root / "link").symlink_to("big")
    project.commit({"helped.py": "ANSWER = 40", "build.sh": script})
    project.git("tag", "v1.0")
    project.write({"benchmarks/it's data.txt": "2"})
    answer = fleet.json(project, "run", "HEAD", status=1)
    assert only(answer["results"], benchmark="b.track_answer")["value"] == 42
    assert "<DEPLOY_TOKEN>" in only(answer["results"], benchmark="b.track_leak")["reason"]
    tables = warpwatch.load(project.root / "results")
    kept = str(answer) + tables.results.to_csv() + tables.builds.to_csv()
    assert "DEPLOY_TOKEN=<DEPLOY_TOKEN>" in kept and "hunter2" not in kept
    on_hosts = (path for path in fleet.folder.rglob("*") if path.is_file())
    assert not [path for path in on_hosts if CLIENTS_SECRET.encode() in path.read_bytes()]


def test_a_users_mistake_on_a_host_is_one_message(fleet, tmp_path):
    project = Scratch(tmp_path)
    project.commit()
    said = fleet.json(project, "run", "--bench", "valeu", status=2)["said"]
    assert "no benchmark in the suite matches 'valeu'" in said


def test_a_killed_client_s_work_is_stopped_and_cleared(fleet, tmp_path):
    mark = tmp_path / "pid"
    suite = f"""
        import os, pathlib, time

        def track_sleep():
            pathlib.Path({str(mark)!r}).write_text(str(os.getpid()))
            time.sleep(55)
    """
    project = Scratch(tmp_path, suite)
    project.commit()
    client = fleet.client(project, "run")
    pid = int(wait_for(lambda: mark.exists() and mark.read_text()))
    client.kill()
    finish(client, -9)
    wait_for(lambda: not psutil.pid_exists(pid) and not list(fleet.folder.glob("*/cache/scratch/*")), 30)


def test_bisect_builds_ahead(fleet, tmp_path):
    project = Scratch(tmp_path, SUITE, CUDA, build_command=[BUILD])
    commits = [project.commit({"value.txt": "100" if n < 5 else "200", "n": str(n)}) for n in range(10)]
    chosen = ("--cell", "cuda/sm_90", "--bench", "track_value", "--metric", "value")
    answer = fleet.json(project, "bisect", commits[0], commits[-1], *chosen)
    assert (answer["outcome"], answer["commit"]) == ("found", commits[5])
    measured = set(warpwatch.load(project.root / "results").builds["commit"])
    assert {commit for commit in commits if f"building {commit[:10]}" in answer["said"]} > measured


@pytest.mark.skipif(not os.environ.get("WARPWATCH_TEST_IMAGE"), reason="source .ci/containers")
def test_a_dockerfile_travels_with_its_context(fleet, tmp_path):
    matrix = '[toolchains.box]\nbackend = "host"\ndockerfile = "box/Dockerfile"\n'
    project = Scratch(tmp_path, matrix=matrix, build_command=["cp /from/value.txt {build_cache_dir}"])
    dockerfile = f"FROM {os.environ['WARPWATCH_TEST_IMAGE']}\nCOPY . /from\nRUN test ! -e /from/private\n"
    project.commit(
        {"box/Dockerfile": dockerfile, "box/value.txt": "7", "box/private": "", "box/.dockerignore": "private"}
    )
    assert only(fleet.json(project, "run", "--cell", "box")["results"], benchmark="b.track_value")["value"] == 7


def test_the_working_trees_tests_travel_to_the_host(fleet, tmp_path):
    project = project_with_tests(tmp_path, {"norms.py": "ONE = 1", "tests/test_a.py": "def test_old(): pass"})
    project.write({"norms.py": "ONE = 2", "tests/test_a.py": "import norms\ndef test_one(): assert norms.ONE == 0"})
    row = only(fleet.json(project, "run", "HEAD", status=1)["results"], kind="case")
    assert row["benchmark"] == "tests.test_a.test_one" and "assert 1 == 0" in row["reason"]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_machine_code_is_explained_on_the_host_that_built_it(fleet, tmp_path):
    matrix = '[toolchains.cuda]\nbackend = "cuda"\ncompiler = "fleet-nvcc"\narchs = ["sm_86"]\n'
    project = Scratch(tmp_path, SUITE, matrix, build_command=["nvcc -arch=sm_86 -cubin k.cu -o {build_cache_dir}/k"])
    for factor in ("1.1f", "1.1"):
        project.commit({"k.cu": f"__global__ void scale(float* x) {{ *x *= {factor}; }}\n"})
    (scale,) = fleet.json(project, "explain", "HEAD~", "HEAD")["binaries"]
    assert only(scale["opcodes"], name="DMUL")["head"] == 1 and "*= 1.1;" in scale["source_diff"]
