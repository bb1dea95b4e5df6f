"""Right kernels that Triton's own interpreter gets wrong or refuses. Each benchmark asserts on its result."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.math import rsqrt
from triton.tools.tensor_descriptor import TensorDescriptor

N = 64
SHIFT = tl.constexpr(3)


def draw(*shape, dtype=torch.float32, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def same(ours, theirs, tolerance=0.0):
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True, check_dtype=False)
    return 1


@triton.jit
def convert(x, y, SIZE: tl.constexpr, ROUNDING: tl.constexpr = None):
    at = tl.arange(0, SIZE)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty, fp_downcast_rounding=ROUNDING))


def track_casts():
    # The second row lies halfway between two bfloat16s.
    ties = (draw(1024).bfloat16().float().view(torch.int32) + 0x8000).view(torch.float32)
    for x in (draw(1024) * 50, ties, draw(1024) / 300):
        for dtype in (torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2):
            narrow, wide = torch.empty(1024, dtype=dtype), torch.empty(1024)
            convert[(1,)](x, narrow, 1024)
            convert[(1,)](narrow, wide, 1024)
            same(wide, x.to(dtype).float())
    whole, cut = torch.arange(-512, 512, dtype=torch.int32), torch.empty(1024, dtype=torch.bfloat16)
    convert[(1,)](whole, cut, 1024)
    same(cut, whole.bfloat16())
    convert[(1,)](ties, cut, 1024, "rtz")
    return same(cut.float(), (ties.view(torch.int32) & -0x10000).view(torch.float32))


@triton.jit
def arithmetic(x, y, z, total, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    a, b = tl.load(x + at), tl.load(y + at, mask=at < SIZE - 1, other=1.5)
    square = a * a
    tl.store(z + at, tl.where(a < b, -(a * b) + square, a - b))
    tl.atomic_add(total + at % 2, tl.full([SIZE], 0.5, tl.bfloat16))


def track_bfloat16_arithmetic():
    x, y = draw(N, dtype=torch.bfloat16), draw(N, dtype=torch.bfloat16, seed=1)
    z, total = torch.empty_like(x), torch.zeros(2, dtype=torch.bfloat16)
    arithmetic[(1,)](x, y, z, total, N)
    y[-1] = 1.5
    return same(z, torch.where(x < y, -(x * y) + x * x, x - y)) * same(total, torch.full((2,), N / 4))


@triton.jit
def product(a, b, c, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at).T))


def track_dot():
    for dtype in (torch.bfloat16, torch.float16, torch.float8_e4m3fn):
        a, b, c = draw(32, 32, dtype=dtype), draw(32, 32, dtype=dtype, seed=1), torch.empty(32, 32)
        product[(1,)](a, b, c, 32)
        same(c, a.float() @ b.float().T, 1e-5)
    return 1


@triton.jit
def python_words(x, y, scale, rounds, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    value = tl.load(x + at, mask=at > 3 and at < 40, other=0.0) * scale.to(tl.float32)
    value = max(min(value, 0.5), -0.25) + SHIFT * (not at < 8)
    for step in range(rounds):
        value += ((step - 3) // 2).to(tl.float32)
    tl.store(y + at, value + rsqrt(4.0 + 0 * value))


def track_python_words():
    x, y, at = draw(N), torch.empty(N), torch.arange(N)
    python_words[(1,)](x, y, 0.3, 3, N)
    # A GPU's integer division rounds towards zero, so the three steps add -1, -1 and 0.
    return same(y, (x * ((at > 3) & (at < 40)) * 0.3).clamp(-0.25, 0.5) + 3 * (at >= 8) - 2 + 0.5, 1e-6)


@triton.jit
def chain(scale, offset, next_scale, next_offset):
    return scale * next_scale, offset * next_scale + next_offset


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit
def reductions(x, y):
    rows, columns = tl.arange(0, 8), tl.arange(0, 8)
    block = tl.load(x + rows[:, None] * 8 + columns[None, :])
    tl.store(y + columns, block.sum(0))
    tl.store(y + 8 + rows, tl.argmax(block, 1))
    tl.store(y + 16 + rows, tl.reduce(block, 1, larger))
    tl.store(y + 24 + rows, tl.cumsum(tl.min(block, 1), 0, reverse=True))
    _, running = tl.associative_scan((tl.full([8], 0.5, tl.float32), tl.max(block, 0)), 0, chain)
    tl.store(y + 32 + rows, running)
    tl.store(y + 40 + rows, tl.sort(tl.sum(block - tl.max(block, 1, keep_dims=True), 1)) + tl.sum(block))


def track_reductions():
    x, y = draw(8, 8), torch.empty(6, 8)
    reductions[(1,)](x, y)
    running = torch.stack([(x.amax(0)[: i + 1] * 0.5 ** torch.arange(i, -1, -1)).sum() for i in range(8)])
    ordered = (x - x.amax(1, keepdim=True)).sum(1).sort().values + x.sum()
    rows = [x.sum(0), x.argmax(1), x.amax(1), x.amin(1).flip(0).cumsum(0).flip(0), running, ordered]
    return same(y, torch.stack(rows), 1e-5)


@triton.jit
def functions(x, y, SIZE: tl.constexpr):
    value = tl.load(x + tl.arange(0, SIZE))
    tl.store(y + tl.arange(0, SIZE), libdevice.tanh(value) + libdevice.pow(tl.abs(value), 1.5) + tl.erf(value))


def track_libdevice():
    x, y = draw(N), torch.empty(N)
    functions[(1,)](x, y, N)
    return same(y, x.tanh() + x.abs() ** 1.5 + x.erf(), 1e-6)


@triton.jit
def through_a_descriptor(source, y):
    tl.store(y + tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :], source.load([4, 0]))


def track_descriptor():
    x, y = draw(8, 8), torch.empty(8, 8)
    through_a_descriptor[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), y)
    return same(y, torch.cat([x[4:], torch.zeros(4, 8)]))


@triton.jit
def through_a_table(table, y):
    tl.store(y + tl.program_id(0), tl.load(tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))))


def track_table_of_pointers():
    parts, y = [draw(1, seed=seed) for seed in range(3)], torch.empty(3)
    through_a_table[(3,)](torch.tensor([part.data_ptr() for part in parts]), y)
    return same(y, torch.cat(parts))


@triton.jit
def in_turn(turn, y):
    mine = tl.num_programs(0) - 1 - tl.program_id(0)
    while tl.atomic_cas(turn, mine, mine) != mine:
        pass
    tl.store(y, tl.load(y) * 10 + tl.program_id(0))
    tl.atomic_xchg(turn, mine + 1)


def track_programs_that_wait():
    y = torch.zeros(1, dtype=torch.int32)
    in_turn[(5,)](torch.zeros(1, dtype=torch.int32), y)
    return same(y, torch.tensor([43210]))


@triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 32, 16)], key=[])
@triton.jit
def tuned(y, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 8)
    tl.store(y + tl.program_id(0), BLOCK)


def track_autotuning():
    y = torch.zeros(4)
    tuned[lambda meta: (N // meta["BLOCK"],)](y)
    return same(y, torch.tensor([32, 32, 0, 0]))


def track_questions_about_the_device():
    x = draw(1)
    assert x.is_cuda
    assert triton.runtime.driver.active.get_current_target().arch == 90
    assert torch.cuda.get_device_capability(x.device) == (9, 0)
    assert torch.version.hip is None
    with torch.cuda.device(x.device):
        return int(torch.cuda.get_device_properties(x.device).multi_processor_count > 1)
