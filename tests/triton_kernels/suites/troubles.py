"""Kernels that are broken, and kernels that cannot be interpreted."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

import warpwatch


@triton.jit
def scale(x, y, n, BLOCK: tl.constexpr, HOW: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < n).to(tl.float32) * 1.7
    if HOW == "truncated":
        value = value.to(tl.bfloat16, fp_downcast_rounding="rtz")
    if HOW == "assembly" or HOW == "assembly and a typo":
        value = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, True, 1)
    if HOW == "assembly and a typo":
        value = tl.maximun(value, value)
    if HOW == "bessel":
        value = libdevice.j0(value)
    if HOW == "racing":
        # The next program's first element, which that program then puts right, if it comes later.
        tl.store(y + at + BLOCK, 0.0, mask=(at + BLOCK < n) & (at % BLOCK == 0))
    if HOW == "overrunning":
        tl.store(y + at, value)
    tl.store(y + at, value, mask=at < n)


class Scale(warpwatch.Op):
    cases = warpwatch.grid(
        how=["right", "truncated", "racing", "overrunning", "assembly", "assembly and a typo", "bessel"]
    )

    def inputs(self, case, device):
        return torch.randn(5000, device=device).bfloat16(), case.how

    def call(self, x, how):
        y = torch.empty_like(x)
        scale[(triton.cdiv(len(x), 1024),)](x, y, len(x), 1024, how)
        return y

    def reference(self, x, how):
        return x * 1.7


@triton.jit
def lopsided(y):
    # The launch is judged by its first program, so it seems far larger than it is.
    if tl.program_id(0) == 0:
        total = tl.zeros([1 << 20], tl.float32)
        for _ in tl.static_range(8):
            total += 1.0
    tl.store(y + tl.program_id(0), 1.0)


class Large(warpwatch.Op):
    cases = (warpwatch.Case(forced=False), warpwatch.Case(forced=True, emulate=True))

    def inputs(self, case, device):
        return (torch.zeros(500, device=device),)

    def call(self, x):
        y = torch.empty_like(x)
        lopsided[(len(x),)](y)
        return y

    def reference(self, x):
        return x + 1


@triton.jit
def never_unlocked(lock):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass


def track_deadlock():
    never_unlocked[(3,)](torch.zeros(1, dtype=torch.int32))


def track_with_tensors_for_cuda():
    layer = torch.nn.Linear(3, 2).to("cuda")
    return len(layer(torch.zeros(4, 3, device="cuda:0") + torch.ones(3).cuda()))


def track_refused_by_an_extension():
    torch.zeros(1, device="cuda")
    raise RuntimeError("Expected x.is_cuda() to be true")


def track_reworded_assertion():
    try:
        torch.testing.assert_close(torch.zeros(1, device="cuda"), torch.ones(1))
    except AssertionError as error:
        raise RuntimeError("the tensors differ") from error


def track_runtime_error():
    raise RuntimeError("it has asked for no GPU")


def track_with_autocast():
    with torch.autocast("cuda"):
        return 1


def track_refusing_the_cpu():
    if torch.zeros(1).device.type != "cuda":
        raise ValueError("only on a GPU")


def track_with_a_stream():
    torch.cuda.Stream()


def track_refusing_a_shape():
    x = torch.zeros(1)
    assert x.is_cuda
    assert x.is_cuda and x.dim() == 2
