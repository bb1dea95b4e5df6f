import shutil

import pytest

from support.projects import BUILD_KERNEL, EMULATED, TRACK_VALUE, Scratch, only, where

RATE = TRACK_VALUE + "\n    def track_rate():\n        return track_value()\n    track_rate.higher_is_better = True\n"
KERNEL_SUITE = """
    import numpy as np
    import warpwatch

    class Answer(warpwatch.Kernel):
        library = "libk.so"
        cases = [warpwatch.Case()]

        def arrays(self, case, rng):
            return {"y": warpwatch.Output(1, "int32")}

        def launch(self, lib, case, y):
            lib.answer(y)

        def reference(self, case):
            return np.array([42])
"""
SLEEPS = '#include <unistd.h>\nextern "C" int answer(int* y) {{ usleep({}); *y = {}; return 0; }}'


def test_uncommitted_work_is_judged_against_one_revision(tmp_path):
    project = Scratch(tmp_path, RATE)
    project.commit()
    project.write({"value.txt": "110"})
    verdicts = project.json("compare", "HEAD", status=1)["verdicts"]
    assert {row["benchmark"]: row["verdict"] for row in verdicts} == {
        "b.track_value": "worse",
        "b.track_rate": "better",
    }
    assert [verdicts[0][key] for key in ("ratio", "low", "high")] == pytest.approx([1.1] * 3)
    assert {row["verdict"] for row in project.json("compare", "HEAD", "--threshold", "15")["verdicts"]} == {"same"}
    assert "+10.0%" in project.cli("compare", "HEAD", "--bench", "value").stdout


def test_a_bias_of_each_process_convicts_nobody(tmp_path):
    suite = """
        import random
        BIAS = random.SystemRandom().uniform(1, 1.02)

        def track_seconds():
            return {"samples": [BIAS] * 100, "number": 1}
        track_seconds.unit = "seconds"
    """
    project = Scratch(tmp_path, suite)
    project.commit()
    verdict = only(project.json("compare", "HEAD")["verdicts"], metric="value")
    assert (verdict["verdict"], verdict["threshold"], verdict["pairing"]) == ("same", 0.05, "process pairs")
    assert verdict["low"] < verdict["high"]


def test_breaking_fails_and_mending_passes(tmp_path):
    project = Scratch(tmp_path)
    good, crashing = project.commit(), project.commit({"value.txt": "not a number"})
    (project.root / "value.txt").unlink()
    unbuildable = project.commit()
    for broken, metric in ((crashing, "value"), (unbuildable, "build")):
        assert only(project.json("compare", good, broken, status=1)["verdicts"], metric=metric)["verdict"] == "worse"
        assert only(project.json("compare", broken, good)["verdicts"], metric=metric)["verdict"] == "better"
    project.json("compare", unbuildable, crashing, status=1)


def test_identical_builds_can_be_skipped_and_it_is_said(tmp_path):
    project = Scratch(tmp_path, build_command=["cp value.txt {build_cache_dir}"])
    base = project.commit()
    project.commit({"README": "no part of the products"})
    assert "1 case not run: the builds are identical" in project.cli("compare", base, "--skip-identical").stdout


def test_two_cells_are_compared_at_one_commit(tmp_path):
    matrix = "".join(
        f'[toolchains.{name}]\nbackend = "host"\nenv = {{ V = {v} }}\n' for name, v in (("old", 10), ("new", 12))
    )
    project = Scratch(tmp_path, matrix=matrix, build_command=["sh -c 'echo $V > {build_cache_dir}/value.txt'"])
    project.commit()
    (verdict,) = project.json("compare", "HEAD", "--base-cell", "old", status=1)["verdicts"]
    assert (verdict["base_cell"], verdict["cell"], verdict["ratio"]) == ("old", "new", pytest.approx(1.2))


def test_a_kernel_s_builds_share_one_process_and_a_wrong_one_has_no_time(tmp_path):
    project = Scratch(tmp_path, KERNEL_SUITE, build_command=["c++ -shared -fPIC k.cpp -o {build_cache_dir}/libk.so"])
    base = project.commit({"k.cpp": SLEEPS.format(0, 42).replace("usleep(0);", "")})
    slower, wrong = (project.commit({"k.cpp": SLEEPS.format(*how)}) for how in ((1000, 42), (0, 41)))
    timing = only(project.json("compare", base, slower, status=1)["verdicts"], metric="time")
    assert (timing["verdict"], timing["pairing"]) == ("worse", "one process")
    (verdict,) = project.json("compare", base, wrong, status=1)["verdicts"]
    assert (verdict["metric"], verdict["verdict"]) == ("error", "worse")


@pytest.mark.parametrize(
    ("commands", "files", "why"),
    [
        (
            [
                "c++ -shared -fPIC -Wl,-soname,libdep.so dep.cpp -o {build_cache_dir}/libdep.so",
                "c++ -shared -fPIC k.cpp -L{build_cache_dir} -ldep -Wl,-rpath,$ORIGIN -o {build_cache_dir}/libk.so",
            ],
            {
                "k.cpp": 'int f(); extern "C" int answer(int* y) { *y = f(); return 0; }',
                "dep.cpp": "int f() { return ANSWER; }",
            },
            "one libdep.so",
        ),
        (
            ["g++ -shared -fPIC k.cpp -o {build_cache_dir}/libk.so"],
            {
                "k.cpp": "inline int& f() { static int v = ANSWER; return v; }\n"
                'extern "C" int answer(int* y) { *y = f(); return 0; }'
            },
            "unique symbol",
        ),
    ],
    ids=["soname", "unique symbol"],
)
def test_two_builds_that_the_loader_would_merge_get_their_own_processes(tmp_path, commands, files, why):
    import ctypes

    from warpwatch.binaries.sharing import sharing_hazard

    project = Scratch(tmp_path, KERNEL_SUITE, build_command=commands)
    wrong, right = (
        project.commit({name: text.replace("ANSWER", n) for name, text in files.items()}) for n in ("41", "42")
    )
    assert only(project.json("compare", wrong, right)["verdicts"], metric="error")["verdict"] == "better"
    libraries = list((tmp_path / "cache").glob("builds/*/out/libk.so"))
    assert why in sharing_hazard(libraries[0].parent, libraries[1].parent, "libk.so")
    answers = (ctypes.c_int(), ctypes.c_int())
    for library, answer in zip(libraries, answers, strict=True):
        ctypes.CDLL(library).answer(ctypes.byref(answer))
    assert answers[0].value == answers[1].value, "in one process the two builds really are one"


def test_emulated_time_never_gates(tmp_path):
    suite = TRACK_VALUE + '\n    track_value.unit = "seconds"\n'
    project = Scratch(tmp_path, suite, EMULATED, build_command=[BUILD_KERNEL, "cp value.txt {build_cache_dir}"])
    project.commit({"k.cu": "__global__ void k() {}"})
    project.write({"value.txt": "200"})
    (verdict,) = where(project.json("compare", "HEAD", "--cell", "*/sm_80")["verdicts"], metric="value")
    assert (verdict["verdict"], verdict["gates"], verdict["mode"]) == ("worse", False, "emulated")


def test_a_timing_says_whether_its_own_library_s_machine_code_changed(tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    compile_ = "nvcc -shared -Xcompiler=-fPIC {0}.cu -o {{build_cache_dir}}/lib{0}.so"
    project = Scratch(tmp_path, KERNEL_SUITE, build_command=[compile_.format(name) for name in ("k", "other")])
    kernel = "\n__global__ void k(int* p) {{ *p = {}; }}"
    base = project.commit({"k.cu": SLEEPS.format(0, 42) + kernel.format(1), "other.cu": kernel.format(1)})
    for edited, changed in (("other.cu", False), ("k.cu", True)):
        project.commit({"k.cu": SLEEPS.format(0, 42) + kernel.format(1 + changed), "other.cu": kernel.format(2)})
        verdicts = project.json("compare", base, "--threshold", "1000")["verdicts"]
        assert only(verdicts, metric="time")["code_changed"] is changed, edited
