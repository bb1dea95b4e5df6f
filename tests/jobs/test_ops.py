"""Ops in the host cell, on real PyTorch and NumPy. One run holds them all, since PyTorch is slow to import."""

import pytest

from support.projects import Scratch, only, where

SUITE = """
    import functools

    import numpy as np
    import torch
    import torch.nn.functional as F
    import warpwatch as ww

    class Norm(ww.Op):
        cases = ww.grid(rows=64, n=[200], dtype=["bfloat16", "float32"])
        backward = True

        def inputs(self, case, device):
            options = dict(device=device, dtype=getattr(torch, case.dtype), requires_grad=True)
            return torch.randn(case.rows, case.n, **options), torch.randn(case.n, **options)

        def call(self, x, w):
            return F.rms_norm(x.float(), x.shape[-1:], w.float(), 1e-6).to(x.dtype)

        def reference(self, x, w):
            return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w

        def work(self, case):
            return ww.Work(bytes=1e5, dtype=torch.bfloat16)

    class MissesTheTail(Norm):
        def call(self, x, w):
            return x * torch.rsqrt(x[:, :-8].pow(2).sum(-1, keepdim=True) / x.shape[-1] + 1e-6) * w

    class WrongGradient(Norm):
        def call(self, x, w):
            return x * torch.rsqrt(x.detach().pow(2).mean(-1, keepdim=True) + 1e-6) * w

    class NoGradient(Norm):
        def call(self, x, w):
            return self.reference(x, w.detach())

    class Overwriting(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(context, gradient):
            (x,) = context.saved_tensors
            return x.data.mul_(gradient.mul_(2))

    class BackwardInPlace(ww.Op):
        cases, backward = [ww.Case()], True
        inputs = lambda self, case, device: torch.randn(40, 40, requires_grad=True)
        call = lambda self, x: Overwriting.apply(x)
        reference = lambda self, x: x * x

    class InPlaceWithGradient(BackwardInPlace):
        inputs = lambda self, case, device: (torch.randn(40, 40, requires_grad=True).t() * 3,)
        call = lambda self, x: x.sigmoid_()
        reference = lambda self, x: 1 / (1 + torch.exp(-x))

    class Module(ww.Op):
        cases, backward = ww.grid(dtype=[torch.bfloat16, torch.float32]), True

        def inputs(self, case, device):
            self.layer = torch.nn.Linear(300, 24, dtype=case.dtype)
            return {"x": torch.randn(50, 300, dtype=case.dtype), "scale": 0.3}

        def call(self, x, scale):
            y = self.layer(x) * scale
            return {"y": y, "loss": F.cross_entropy(y, torch.arange(50) % 24), "rest": [None, 3, y.shape]}

        def reference(self, x, scale):
            y = (x @ self.layer.weight.T + self.layer.bias) * scale
            loss = (y.logsumexp(1) - y[torch.arange(50), torch.arange(50) % 24]).mean()
            return {"rest": (None, 3, y.shape), "loss": loss, "y": y}

    class Attention(Module):
        inputs = lambda self, case, _: [torch.randn(2, 2, 40, 16, dtype=case.dtype).requires_grad_() for _ in "qkv"]
        call = lambda self, q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True)
        reference = lambda self, q, k, v: (q @ k.mT / 4 + torch.ones(40, 40).tril().log()).softmax(-1).to(v.dtype) @ v

    class NoEffect(Module):
        inputs = lambda self, case, device: [torch.randn(40, n, dtype=case.dtype).requires_grad_() for n in (40, 1)]
        call = reference = lambda self, x, shift: (x + shift).softmax(-1)

    class RunningMean(Module):
        inputs = lambda self, case, _: (torch.nn.BatchNorm1d(32).to(case.dtype), torch.randn(64, 32).to(case.dtype))
        call = reference = lambda self, layer, x: layer(x)

    class Double(ww.Op):
        cases = [ww.Case()]
        inputs = lambda self, case, device: (torch.randn(100, 100, device=device),)
        call = lambda self, x: x + x
        reference = lambda self, x: 2 * x

    class Rivals(Double):
        right = ww.rival("right")(lambda self, x: x.mul_(2))

        @ww.rival("prepared")
        def prepared(self, x):
            out = torch.empty_like(x)
            return lambda: torch.mul(x, 2, out=out)

        @ww.rival("wrong")
        def wrong(self, x):
            return 2.01 * x

        @ww.rival("half of it", checked=False)
        def half(self, x):
            return 2 * x[:50]

    class InPlace(Double):
        call = lambda self, x: x.mul_(2)

    class Clobbers(Double):
        call = lambda self, x: x.mul_(2).clone()

    class MayClobber(Clobbers):
        in_place = True

    class Updates(Double):
        inputs = lambda self, case, device: (torch.randn(100), torch.randn(100))

        def call(self, total, x):
            total += x

        reference = call

    class ForgetsToUpdate(Updates):
        def call(self, total, x):
            total[:-3] += x[:-3]

    class Unwritten(Double):
        inputs = lambda self, case, device: (torch.randn(100, 100).index_fill(0, torch.tensor(99), 0),)

        def call(self, x):
            y = torch.empty_like(x)
            torch.mul(x[:-1], 2, out=y[:-1])
            return y

    class Remembers(Double):
        call = functools.cache(lambda self, x: 2 * x)

    class Wavers(Double):
        launches = 0

        def call(self, x):
            self.launches += 1
            return torch.nextafter(2 * x, x) if self.launches % 2 else 2 * x

    class MayWaver(Wavers):
        atomics = True

    class Tires(Wavers):
        def call(self, x):
            self.launches += 1
            return 2 * x if self.launches < 6 else x.clone()

    class Shape(Double):
        call = lambda self, x: (2 * x).flatten()

    class Type(Double):
        call = lambda self, x: (2 * x).double()

    class Structure(Double):
        call = lambda self, x: (2 * x, None)

    class Slightly(Double):
        call = lambda self, x: (2 * x).half().float()

    class OwnTolerance(Slightly):
        tolerance = ww.Tolerance(rtol=1e-3, atol=1e-6)

    class Vacuous(Slightly):
        tolerance = ww.Tolerance(atol=100)

    class Waived(Slightly):
        waivers = [ww.ExpectFailure(cell="host", reason="it rounds")]

    class CastsInside(Double):
        inputs = lambda self, case, device: (torch.randn(64, 64, dtype=torch.bfloat16),)
        call = reference = lambda self, x: (x.float().exp().bfloat16() * x).float()

    class Quantise(Double):
        call = lambda self, x: (x * (1 / 0.03)).round().clamp(-127, 127).to(torch.int8)
        reference = lambda self, x: (x / 0.03).round().clamp(-127, 127).to(torch.int8)

    class Truncates(Quantise):
        call = lambda self, x: (x / 0.03).clamp(-127, 127).to(torch.int8)

    class ToEightBits(Double):
        call = lambda self, x: (x * (1 / 0.03)).to(torch.float8_e4m3fn)
        reference = lambda self, x: (x / 0.03).to(torch.float8_e4m3fn)

    class Dropout(Double):
        call = reference = lambda self, x: F.dropout(x)

    class Bits(Double):
        call = reference = lambda self, x: x.view(torch.int32).bitwise_and(0x7FFFFFFF).view(torch.float32)

    class UnwrittenBuffer(Unwritten):
        def inputs(self, case, device):
            self.y = torch.empty(100, 100)
            return super().inputs(case, device)

        def call(self, x):
            torch.mul(x[:-1], 2, out=self.y[:-1])
            return self.y

    class Complex(Double):
        inputs = lambda self, case, device: (torch.randn(8, 64, dtype=torch.complex64),)
        call = lambda self, x: torch.fft.ifft(torch.fft.fft(x)) * x
        reference = lambda self, x: x * x

    class TopK(ww.Op):
        cases = [ww.Case()]
        inputs = lambda self, case, device: (torch.randn(100).round(), 5)
        call = lambda self, x, k: x.topk(k)

        def judge(self, output, x, k):
            assert len(set(output.indices.tolist())) == k and x[output.indices].equal(x.sort().values.flip(0)[:k])

    class BottomK(TopK):
        call = lambda self, x, k: x.topk(k, largest=False)

    class JudgesNothing(TopK):
        judge = lambda self, output, x, k: None

    class Raises(Double):
        call = lambda self, x: x @ x[:3]

    class NeedsGpu(Double):
        call = lambda self, x: 2 * x.cuda()

    class Misspelt(ww.Op):
        cases, inputs, call, refrence = Double.cases, Double.inputs, Double.call, Double.reference

    class Mistaken(Double):
        call = lambda self, x, w: x

    class WithNumPy(ww.Op):
        cases = ww.grid(dtype=["float16", "float32"])
        inputs = lambda self, case, device: (np.random.randn(64, 300).astype(case.dtype),)
        call = lambda self, x: (x.astype("f8").var(1).astype(x.dtype), x.sum(dtype="f8").astype(x.dtype))
        reference = lambda self, x: (((x - x.mean(1, keepdims=True)) ** 2).mean(1), x.sum())

    class NumPyUnwritten(WithNumPy):
        def call(self, x):
            y = np.empty_like(x)
            y[1:] = x[1:]
            return y

        reference = lambda self, x: x * (np.arange(64) > 0)[:, None]

    # A host's noise makes each timing last a second.
    for op in (Module, Attention, NoEffect, RunningMean, MayWaver, OwnTolerance, CastsInside, Quantise, Complex):
        op.cases = [ww.Case(timed=False, **case._params) for case in op.cases]
    ToEightBits.cases = MayClobber.cases = Complex.cases
    WrongGradient.cases = NoGradient.cases = Norm.cases[:1]
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Scratch(tmp_path_factory.mktemp("ops"), SUITE)
    project.commit()
    return project.json("run", "--seed", 1, status=1)["results"]


def checks(rows, name):
    found = where(rows, benchmark=f"b.{name}", metric="error")
    assert found
    return found


@pytest.mark.parametrize(
    "name",
    [
        *("Norm", "Norm.backward", "WrongGradient", "NoGradient", "Module", "Module.backward"),
        *("BackwardInPlace.backward", "InPlaceWithGradient", "InPlaceWithGradient.backward"),
        *("InPlace", "MayClobber", "Updates", "MayWaver", "OwnTolerance", "CastsInside", "Quantise", "Complex"),
        *("TopK", "WithNumPy", "Attention.backward", "NoEffect.backward", "RunningMean", "ToEightBits", "Dropout"),
    ],
)
def test_a_right_operation_passes(rows, name):
    for row in checks(rows, name):
        assert row["status"] == "ok", row["reason"] + row["detail"]


@pytest.mark.parametrize(
    "name", ["Norm", "Norm.backward", "InPlace", "BackwardInPlace.backward", "Updates", "WithNumPy"]
)
def test_and_is_timed(rows, name):
    assert [row["value"] > 0 for row in where(rows, benchmark=f"b.{name}", metric="time")] == [True] * len(
        checks(rows, name)
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("MissesTheTail", "output"),
        ("MissesTheTail.backward", ".grad"),
        ("WrongGradient.backward", "x.grad"),
        ("NoGradient.backward", "w.grad is None"),
        ("Clobbers", "`call` changed its input x"),
        ("ForgetsToUpdate", "total afterwards["),
        ("Unwritten", "is nan, not 0"),
        ("UnwrittenBuffer", "is nan, not 0"),
        ("NumPyUnwritten", "is nan, not"),
        ("Remembers", "the answer of the launch before"),
        ("Wavers", "differ between two launches"),
        ("Tires", "after the timed launches"),
        ("Shape", "the result is torch.float32[10000], and the reference's is torch.float32[100, 100]"),
        ("Type", "the result is torch.float64[100, 100], and the reference's is torch.float32[100, 100]"),
        ("Structure", "the result is (torch.float32[100, 100], None), and"),
        ("Slightly", "lost precision"),
        ("Vacuous", "is vacuous"),
        ("Truncates", "lost precision"),
        ("BottomK", "`judge` refuses"),
        ("JudgesNothing", "`judge` is vacuous"),
    ],
)
def test_a_wrong_operation_is_named_and_has_no_time(rows, name, words):
    for row in checks(rows, name):
        assert (row["status"], words in row["reason"]) == ("wrong", True), row["reason"] + row["detail"]
    assert not where(rows, benchmark=f"b.{name}", metric="time")


def test_other_failures_keep_their_own_status(rows):
    assert checks(rows, "Waived")[0]["status"] == "expected-failure"
    assert "another shape in float64" in only(checks(rows, "Bits"), status="crashed")["reason"]
    assert only(checks(rows, "NeedsGpu"), status="skipped")["reason"].startswith("needs a GPU, and host has none")
    assert only(rows, benchmark="b.Misspelt", status="crashed")["reason"].endswith("rename `refrence`")
    assert "cannot be multiplied" in only(checks(rows, "Raises"), status="crashed")["reason"]
    assert "`call` cannot take what `inputs` returns" in only(checks(rows, "Mistaken"), status="crashed")["reason"]


def test_the_reference_is_a_rival_and_the_others_are_checked(rows):
    for name in ("b.Norm", "b.Norm.backward"):
        assert [row["value"] > 0 for row in where(rows, benchmark=name, metric="speedup:reference")] == [True] * 2
    rivals = {row["rival"]: row for row in where(rows, benchmark="b.Rivals") if row["rival"]}
    assert {name: (row["status"], row["value"] is None) for name, row in rivals.items()} == {
        **dict.fromkeys(["reference", "right", "prepared", "half of it"], ("ok", False)),
        "wrong": ("wrong", True),
    }
    assert rivals["half of it"]["reason"] == "its answer is not checked"
    assert not where(rows, benchmark="b.TopK", metric="speedup:reference")


def test_work_gives_the_forward_pass_its_rate(rows):
    assert {row["benchmark"] for row in where(rows, metric="bandwidth") if "b.Norm" in row["benchmark"]} == {"b.Norm"}


def test_without_pytorch_nothing_is_measured(tmp_path):
    hide = "import sys\nsys.modules['torch'] = None\nimport torch\n"
    project = Scratch(tmp_path, hide)
    project.commit()
    row = only(project.json("run", status=3)["results"], benchmark="b")
    assert (row["status"], "pip install torch" in row["reason"]) == ("skipped", True)
