"""The accuracy checks through the commands, on kernels in Python and in C."""

import pytest

from support.projects import Scratch, only, where

SUITE = """
    import numpy as np
    from warpwatch import *

    def checks(**params):
        (name, values), = params.items()
        return [Case(**{name: value}, timed=False) for value in values]

    class Variance(Kernel):
        cases = checks(passes=[1, 2])
        hard_inputs = True

        def arrays(self, case, rng):
            return {"x": Input(rng.normal(size=(64, 256)), "float32"), "y": Output(64, "float32")}

        def launch(self, lib, case, x, y):
            y[:] = x.var(1) if case.passes == 2 else (x * x).mean(1) - x.mean(1) ** 2

        def reference(self, case, x):
            return x.var(1)

    class Own(Variance):
        cases, hard_inputs = checks(passes=[2]), False
        tolerance = {"float32": Tolerance(rtol=1e-3, atol=0)}

    class WithHelpers(Own):
        tolerance = 1e-3
        hard_input = True

        def judge(self, y):
            raise RuntimeError("a helper of the benchmark's own")

    class Misspelt(Own):
        def reference(self, case, inp):
            return inp

    class Kept(Kernel):
        cases = [Case(n=n, constant=c, timed=False) for n, c in ((256, False), (1 << 21, False), (256, True))]

        def arrays(self, case, rng):
            x = Input(rng.standard_normal(case.n, "float32"), constant=case.constant)
            return {"x": x, "y": Output(case.n, "float32")}

        def launch(self, lib, case, x, y):
            y[:] = self.__dict__.setdefault("kept", x * x)

        def reference(self, case, x):
            return x * x

    VIEWS = {"slice": lambda a: a[:, :32], "transpose": lambda a: a[:32, :8].T, "reversed": lambda a: a[::-1, ::-3],
             "broadcast": lambda a: np.broadcast_to(a[0, :32], (8, 32))}

    class Strided(Kernel):
        cases = [Case(view=view, packed=packed, timed=False) for view in VIEWS for packed in (False, True)]

        def arrays(self, case, rng):
            x = VIEWS[case.view](rng.standard_normal((32 if case.view == "transpose" else 8, 96)))
            return {"x": Input(x, "float16"), "y": Output((8, 32), "float16"), "strides": x.strides}

        def launch(self, lib, case, x, y, strides):
            assert [4 * stride for stride in x.strides] == list(strides)
            y[:] = 2 * (np.lib.stride_tricks.as_strided(x, strides=(64, 2)) if case.packed else x)

        def reference(self, case, x):
            return 2 * x

    class Top(Kernel):
        cases = checks(seen=[128, 64])
        draws = iter(range(1000))

        def arrays(self, case, rng):
            return {"x": rng.permutation(np.arange(128) // 5).astype("float32"), "chosen": Output(32, "int32")}

        def launch(self, lib, case, x, chosen):
            order = np.random.default_rng(next(self.draws)).permutation(case.seen)
            chosen[:] = order[np.argsort(-x[order])[:32]]

        def judge(self, case, x, chosen):
            assert x[chosen].min() >= np.delete(x, chosen).max()

    class Lazy(Top):
        cases = checks(seen=[128])

        def judge(self, case, x):
            assert x.size
"""
PRODUCT = """
    import warpwatch

    class Product(warpwatch.Kernel):
        library = "libk.so"
        cases = [warpwatch.Case(timed=False)]
        tolerance = warpwatch.Tolerance(rtol=0.05, atol=0.5)

        def arrays(self, case, rng):
            a, b = rng.standard_normal((2, 32, 1024), "float32")
            return {"a": a, "b": b, "y": warpwatch.Output((32, 32), "float32")}

        def launch(self, lib, case, a, b, y):
            lib.product(a, b, y)

        def reference(self, case, a, b):
            return a @ b.T
"""
SOURCE = """
    static float cut(float x) {{ union {{ float f; int i; }} u = {{x}}; u.i &= {mask}; return u.f; }}
    int product(const float* a, const float* b, float* y) {{
      for (int i = 0; i < 1024; ++i) {{
        {accumulator} sum = 0;
        for (int k = 0; k < 1024; ++k) sum += cut(a[i / 32 * 1024 + k]) * cut(b[i % 32 * 1024 + k]);
        y[i] = sum;
      }}
      return 0;
    }}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("accuracy"), SUITE)
    scratch.commit()
    return scratch


@pytest.fixture(scope="module")
def rows(project):
    return where(project.json("run", "--seed", 1, status=1)["results"], metric="error")


def statuses(rows, benchmark):
    return {row["case"]: row["status"] for row in where(rows, benchmark=f"b.{benchmark}")}


def test_one_setting_finds_a_one_pass_variance(rows):
    found = statuses(rows, "Variance")
    assert len(found) == 8 and [case for case in found if found[case] != "ok"] == ["passes=1, inputs=shifted"]


def test_an_own_tolerance_is_reported_beside_the_derived_one(project, rows):
    assert "of its Tolerance(rtol=0.001, atol=0) for float32, and" in project.cli("run", "--bench", "Own").stdout
    assert "Own tolerances" in project.cli("report", "--format", "markdown").stdout
    assert only(rows, benchmark="b.WithHelpers")["tolerance"] == "derived"
    said = project.cli("run", "--bench", "Helpers|Misspelt").stdout
    assert "is no warpwatch.Tolerance" in said and "`reference` asks for 'inp', and can have x" in said
    assert "'hard_input' is no setting. Did you mean 'hard_inputs'?" in said and "Traceback" not in said


def test_a_kept_answer_fails_unless_its_input_is_constant(rows):
    assert list(statuses(rows, "Kept").values()) == ["wrong", "wrong", "ok"]
    assert all(
        "the answer of the launch before" in row["reason"] for row in where(rows, benchmark="b.Kept", status="wrong")
    )


def test_views_keep_their_strides(rows):
    assert list(statuses(rows, "Strided").values()) == ["ok", "wrong"] * 4
    assert "x has the strides (96, 1)" in only(rows, case="view=slice, packed=True")["detail"]


def test_a_judge_allows_any_right_answer_and_must_be_able_to_fail(rows):
    assert statuses(rows, "Top") == {"seen=128": "ok", "seen=64": "wrong"}
    assert "assert x[chosen].min()" in only(rows, case="seen=64")["reason"]
    assert "`judge` is vacuous" in only(rows, benchmark="b.Lazy")["reason"]


def test_lower_precision_fails_within_a_loose_tolerance_and_another_order_does_not(tmp_path):
    project = Scratch(tmp_path, PRODUCT, build_command=["cc -O1 -shared -fPIC k.c -o {build_cache_dir}/libk.so"])

    def commit(accumulator, mask):
        return project.commit({"k.c": SOURCE.format(accumulator=accumulator, mask=mask)})

    wide, serial = commit("double", -1), commit("float", -1)
    project.json("compare", wide, serial)
    project.json("nightly")
    narrow = commit("float", -8192)
    project.commit({"value.txt": "later"})
    verdict = only(project.json("compare", serial, status=1)["verdicts"], gates=True)
    assert (verdict["metric"], verdict["verdict"]) == ("precision_loss", "worse")
    assert only(project.json("nightly", status=1)["alarms"])["culprit"] == narrow
    commit("float", -1)
    assert only(project.json("nightly")["alarms"])["state"] == "fixed"
