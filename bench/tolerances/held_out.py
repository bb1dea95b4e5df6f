"""The operations that were written after the rule was fixed, by a model that had not seen it."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from tolerances.habits import FLOAT32, in_float32, serial_sum, tf32, truncating, without_tail
from tolerances.operation import Operation

EPS = 1e-5
LOG2_E = math.log2(math.e)
GROUPS = 8
IGNORED = -100
CAP = 30.0
FINER_THAN_BFLOAT16 = ("float32", "float16")


def unchanged(x):
    return x


def through(dtype):
    """Rounds a float32 value as a buffer of that type would."""
    return lambda x: x.to(dtype).float()


def sixteen_bits(x):
    return x.dtype if x.element_size() == 2 else torch.float16


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def group_norm_inputs(rng):
    return 0.5 + rng.standard_normal((4, 32, 14, 14)), 1 + 0.2 * rng.standard_normal(32), 0.2 * rng.standard_normal(32)


def group_norm_reference(x, w, b):
    groups = x.reshape(len(x), GROUPS, -1)
    normed = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + EPS)
    return normed.reshape(x.shape) * w[:, None, None] + b[:, None, None]


def group_norm(x, w, b, *, seen=None, between=1, eps=EPS, saved=unchanged):
    """Merges the moments of tiles of 16, then applies one scale and one shift to each channel."""
    tiles = x.reshape(len(x), GROUPS, -1, 16)
    count = tiles.shape[2]
    means = tiles[:, :, :seen].mean(-1)
    within = ((tiles[:, :, :seen] - means[..., None]) ** 2).mean(-1)
    mean = serial_sum(means) / count
    rstd = torch.rsqrt(serial_sum(within + between * (means - mean) ** 2) / count + eps)
    mean, rstd = (saved(one)[..., 0].repeat_interleave(len(w) // GROUPS, 1) for one in (mean, rstd))
    scale = rstd * w
    return x * scale[..., None, None] + (b - mean * scale)[..., None, None]


def softmax_backward_inputs(rng):
    return softmax(2 * rng.standard_normal((96, 600))), rng.standard_normal((96, 600))


def softmax_backward(y, dy, *, seen=None, saved=unchanged):
    products = y * dy
    return products - y * saved(serial_sum(products[:, :seen], 8))


def cross_entropy_inputs(rng):
    labels = rng.integers(3000, size=32)
    labels[rng.choice(32, 3, replace=False)] = IGNORED
    return 2 * rng.standard_normal((32, 3000)), labels


def cross_entropy_reference(x, labels):
    kept = (labels != IGNORED)[:, None]
    return (softmax(x) - (np.arange(x.shape[1]) == labels[:, None])) * kept / kept.sum()


def cross_entropy_by_autograd(x, labels):
    with torch.enable_grad():
        logits = x.detach().requires_grad_()
        return torch.autograd.grad(F.cross_entropy(logits.float(), labels.long()), logits)[0]


def cross_entropy_gradient(x, labels, *, seen=None, rescale=True, masked=True, count=None, saved=unchanged):
    """One pass finds each row's log-sum-exp with a running maximum, and another writes the gradient."""
    top, total = torch.full_like(x[:, :1], -math.inf), 0.0
    for block in x[:, :seen].split(256, -1):
        new = torch.maximum(top, block.amax(-1, keepdim=True))
        old = torch.exp2((top - new) * LOG2_E) if rescale else 1
        top, total = new, total * old + torch.exp2((block - new) * LOG2_E).sum(-1, keepdim=True)
    hot = torch.arange(x.shape[1], device=x.device) == labels[:, None]
    gradient = torch.exp2((x - saved(top + total.log())) * LOG2_E) - hot.float()
    kept = (labels != IGNORED)[:, None]
    return (gradient * kept if masked else gradient) / (count or kept.sum())


def silu_backward_reference(x, dy):
    s = 1 / (1 + np.exp(-x))
    return dy * s * (1 + x * (1 - s))


def silu_backward(x, dy, *, log2_e=LOG2_E, saved=unchanged):
    s = saved(torch.reciprocal(1 + torch.exp2(-log2_e * x)))
    y = x * s
    return dy * (s + y - y * s)


def rotary_inputs(rng):
    angles = np.arange(512)[:, None] * 10000.0 ** (-np.arange(32) / 32)
    return rng.standard_normal((96, 8, 64)), np.cos(angles), np.sin(angles), rng.integers(512, size=96)


def rotary_reference(x, cos, sin, positions):
    c, s, out = cos[positions, None], sin[positions, None], np.empty_like(x)
    out[..., 0::2] = x[..., 0::2] * c - x[..., 1::2] * s
    out[..., 1::2] = x[..., 1::2] * c + x[..., 0::2] * s
    return out


def rotary_by_operations(x, cos, sin, positions):
    c, s = (table[positions, None].repeat_interleave(2, -1) for table in (cos, sin))
    return x * c + torch.stack([-x[..., 1::2], x[..., 0::2]], -1).flatten(-2) * s


def rotary(x, cos, sin, positions, *, in_place=False, halves=False):
    c, s = cos[positions, None], sin[positions, None]
    a, b = x.chunk(2, -1) if halves else (x[..., 0::2], x[..., 1::2])
    first = a * c - b * s
    pair = [first, b * c + (first if in_place else a) * s]
    return torch.cat(pair, -1) if halves else torch.stack(pair, -1).flatten(-2)


def decode_inputs(rng):
    """Four query heads share each head of the cache, and each sequence has its own length."""
    cache = (3, 2, 512, 64)
    q = rng.standard_normal((3, 2, 4, 64))
    return q, rng.standard_normal(cache), rng.standard_normal(cache), rng.integers(130, 512, size=3)


def decode_reference(q, k, v, lengths):
    scores = CAP * np.tanh(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) / CAP)
    return softmax(np.where(np.arange(k.shape[-2]) < lengths[:, None, None, None], scores, -np.inf)) @ v


def past_the_end(k, lengths):
    return torch.arange(k.shape[-2], device=k.device) >= lengths[:, None, None, None]


def decode_by_operations(q, k, v, lengths):
    scores = CAP * torch.tanh(q @ k.mT * q.shape[-1] ** -0.5 / CAP)
    return scores.masked_fill(past_the_end(k, lengths), -math.inf).softmax(-1, dtype=torch.float32).to(q.dtype) @ v


def decode(q, k, v, lengths, *, capped=True, rescale=True, narrow=unchanged):
    """Splits the cache into parts of 64 keys, each with its own maximum, and merges the parts."""
    scores = narrow(q.float()) @ narrow(k.float()).mT * q.shape[-1] ** -0.5
    scores = (CAP * torch.tanh(scores / CAP) if capped else scores) * LOG2_E
    parts = scores.masked_fill(past_the_end(k, lengths), -math.inf).unflatten(-1, (-1, 64)).transpose(2, 3)
    tops = parts.amax(-1, keepdim=True).clamp(min=-1e30)
    p = torch.exp2(parts - tops)
    outs = narrow(p.to(q.dtype).float()) @ narrow(v.float()).unflatten(2, (-1, 64))
    weights = torch.exp2(tops - tops.amax(2, keepdim=True)) if rescale else 1
    return ((outs * weights).sum(2) / (p.sum(-1, keepdim=True) * weights).sum(2)).to(q.dtype)


def recurrence_inputs(rng):
    return rng.uniform(0.9, 1, (512, 96)), rng.standard_normal((512, 96))


def recurrence_reference(decay, x):
    state, out = 0.0, np.empty_like(x)
    for t in range(len(x)):
        out[t] = state = decay[t] * state + x[t]
    return out


def recurrence_by_steps(decay, x, kept_in=torch.float32):
    state, out = torch.zeros_like(x[0]), []
    for factor, term in zip(decay.float(), x.float(), strict=True):
        state = (factor * state.float() + term).to(kept_in)
        out.append(state)
    return torch.stack(out).to(x.dtype)


def recurrence(decay, x, *, carry=unchanged, chained=True):
    """Scans each chunk of 64 steps by doubling, then passes the state from chunk to chunk."""
    a, h = decay.unflatten(0, (-1, 64)), x.unflatten(0, (-1, 64))
    for step in (1, 2, 4, 8, 16, 32):
        h = torch.cat([h[:, :step], h[:, step:] + a[:, step:] * h[:, :-step]], 1)
        a = torch.cat([a[:, :step], a[:, step:] * a[:, :-step]], 1)
    state, out = torch.zeros_like(x[0]), []
    for factors, local in zip(a, h, strict=True):
        out.append(local + factors * state)
        state = carry(out[-1][-1] if chained else local[-1])
    return torch.cat(out)


def weight_gradient_inputs(rng):
    x = rng.standard_normal((4100, 64))
    return rng.standard_normal(x.shape), x, 1 / np.sqrt((x * x).mean(-1) + EPS)


def weight_gradient(dy, x, rstd, *, partial=torch.float32, total=torch.float32):
    """Each block sums 32 rows, and the blocks add to the result one after another, as atomics would."""
    terms = dy.float() * (x.float() * rstd.float()[:, None])
    out = torch.zeros(x.shape[1], dtype=total, device=x.device)
    for block in terms.split(32):
        out = (out.float() + block.sum(0).to(partial).float()).to(total)
    return out.to(dy.dtype)


def dequantised_inputs(rng):
    """The weights are 4-bit codes around 8, with a scale for each 128 rows of a column."""
    x, codes = rng.standard_normal((16, 4096)), rng.integers(16, size=(4096, 64), dtype=np.int8)
    return x, codes, rng.uniform(0.002, 0.006, (32, 64)), 0.1 * rng.standard_normal(64)


def dequantised_by_operations(x, codes, scales, bias):
    return torch.addmm(bias, x, (codes - 8).to(x.dtype) * scales.repeat_interleave(128, 0))


def dequantised(x, codes, scales, bias, *, zero=8, total=torch.float32, narrow=unchanged):
    """Multiplies by the codes in tiles of 32, and scales each tile's product afterwards."""
    a, b = narrow(x.float()), codes.float() - zero
    out = torch.zeros(len(x), len(bias), dtype=total, device=x.device)
    for start in range(0, len(b), 32):
        tile = a[:, start : start + 32] @ b[start : start + 32]
        out = (out.float() + tile * scales[start // 128].float()).to(total)
    return (out.float() + bias.float()).to(x.dtype)


def quantiser_reference(x):
    groups = x.reshape(len(x), -1, 128)
    low, high = groups.min(-1, keepdims=True), groups.max(-1, keepdims=True)
    scale = (high - low) / 255
    return np.clip(np.rint(groups / scale) + np.rint(-low / scale), 0, 255).reshape(x.shape)


def quantise_by_operations(x):
    groups = x.unflatten(-1, (-1, 128))
    low, high = groups.aminmax(dim=-1, keepdim=True)
    scale = (high - low) / 255
    return ((groups / scale).round() + (-low / scale).round()).clamp(0, 255).flatten(-2).to(torch.uint8)


def quantise(x, *, levels=255, seen=None, rounding=torch.round, zero=torch.round, saved=unchanged):
    """Multiplies by the inverse of the scale, and adds the zero point as an integer."""
    groups = x.unflatten(-1, (-1, 128))
    low, high = groups[..., :seen].aminmax(dim=-1, keepdim=True)
    inverse = saved(levels / (high - low))
    codes = rounding(groups * inverse).int() + zero(-low * inverse).int()
    return codes.clamp(0, 255).flatten(-2).to(torch.uint8)


def fused(function, **options):
    return in_float32(lambda *inputs: function(*inputs, **options))


OPERATIONS = [
    Operation(
        "group norm",
        group_norm_inputs,
        group_norm_reference,
        {"torch": lambda x, w, b: F.group_norm(x, GROUPS, w, b, EPS), "merged tiles": fused(group_norm)},
        {
            "last tile missed": fused(group_norm, seen=-1),
            "merge omits the spread of the means": fused(group_norm, between=0),
            "epsilon of 1e-3": fused(group_norm, eps=1e-3),
            "statistics in float16": fused(group_norm, saved=through(torch.float16)),
            "weight indexed by group": lambda x, w, b: fused(group_norm)(x, w[:GROUPS].repeat_interleave(4), b),
        },
        {"epsilon of 1e-3": FLOAT32, "statistics in float16": FLOAT32},
    ),
    Operation(
        "softmax backward",
        softmax_backward_inputs,
        lambda y, dy: y * (dy - (y * dy).sum(-1, keepdims=True)),
        {
            "torch": lambda y, dy: torch.ops.aten._softmax_backward_data(dy, y, -1, y.dtype),
            "by lanes": fused(softmax_backward),
        },
        {
            "sum misses its tail": fused(softmax_backward, seen=576),
            "diagonal term only": in_float32(lambda y, dy: y * (1 - y) * dy),
            "the previous row's sum": fused(softmax_backward, saved=lambda total: total.roll(1, 0)),
            "sum saved in float16": fused(softmax_backward, saved=through(torch.float16)),
        },
        {"sum saved in float16": FLOAT32},
    ),
    Operation(
        "cross-entropy gradient",
        cross_entropy_inputs,
        cross_entropy_reference,
        {"torch": cross_entropy_by_autograd, "online": fused(cross_entropy_gradient)},
        {
            "sum misses its tail": fused(cross_entropy_gradient, seen=2816),
            "not rescaled": fused(cross_entropy_gradient, rescale=False),
            "ignored rows not zeroed": fused(cross_entropy_gradient, masked=False),
            "ignored rows counted": fused(cross_entropy_gradient, count=32),
            "log-sum-exp saved in bfloat16": fused(cross_entropy_gradient, saved=through(torch.bfloat16)),
        },
    ),
    Operation(
        "SiLU backward",
        lambda rng: (2 * rng.standard_normal((48, 1100)), rng.standard_normal((48, 1100))),
        silu_backward_reference,
        {"torch": lambda x, dy: torch.ops.aten.silu_backward(dy, x), "by exp2": fused(silu_backward)},
        {
            "second term missing": in_float32(lambda x, dy: dy * x.sigmoid()),
            "log2(e) as 1.44": fused(silu_backward, log2_e=1.44),
            "sigmoid saved in bfloat16": fused(silu_backward, saved=through(torch.bfloat16)),
            "tail not written": lambda x, dy: without_tail(fused(silu_backward)(x, dy), 4),
            "truncated": truncating(silu_backward),
        },
        {"log2(e) as 1.44": FLOAT32, "sigmoid saved in bfloat16": FINER_THAN_BFLOAT16},
    ),
    Operation(
        "interleaved rotary embedding",
        rotary_inputs,
        rotary_reference,
        {"by operations": rotary_by_operations, "fused": fused(rotary)},
        {
            "pairs by halves": fused(rotary, halves=True),
            "reads what it has overwritten": fused(rotary, in_place=True),
            "positions through bfloat16": lambda x, cos, sin, positions: fused(rotary)(
                x, cos, sin, positions.bfloat16().long().clamp(max=len(cos) - 1)
            ),
            "tables in float16": lambda x, cos, sin, positions: fused(rotary)(x, cos.half(), sin.half(), positions),
        },
        {"tables in float16": FLOAT32},
    ),
    Operation(
        "soft-capped grouped-query decode",
        decode_inputs,
        decode_reference,
        {"by operations": decode_by_operations, "split cache": decode},
        {
            "newest key missed": lambda q, k, v, lengths: decode(q, k, v, lengths - 1),
            "last page not masked": lambda q, k, v, lengths: decode(q, k, v, (lengths // 16 + 1) * 16),
            "parts not rescaled": lambda *a: decode(*a, rescale=False),
            "cap left out": lambda *a: decode(*a, capped=False),
            "TF32": lambda *a: decode(*a, narrow=tf32),
        },
        {"cap left out": FINER_THAN_BFLOAT16, "TF32": FLOAT32},
    ),
    Operation(
        "linear recurrence",
        recurrence_inputs,
        recurrence_reference,
        {"by steps": recurrence_by_steps, "by chunks": fused(recurrence)},
        {
            "carry lost": fused(recurrence, carry=torch.zeros_like),
            "carry of one chunk only": fused(recurrence, chained=False),
            "decay off by one": lambda decay, x: fused(recurrence)(decay.roll(1, 0), x),
            "16-bit state": lambda decay, x: recurrence_by_steps(decay, x, sixteen_bits(x)),
            "carry in bfloat16": fused(recurrence, carry=through(torch.bfloat16)),
        },
        {"carry in bfloat16": FINER_THAN_BFLOAT16},
    ),
    Operation(
        "RMS norm weight gradient",
        weight_gradient_inputs,
        lambda dy, x, rstd: (dy * x * rstd[:, None]).sum(0),
        {"by operations": lambda dy, x, rstd: (dy * (x * rstd[:, None])).sum(0), "by blocks": weight_gradient},
        {
            "last rows missed": lambda *a: weight_gradient(*(one[:4096] for one in a)),
            "not normalised": lambda dy, x, rstd: weight_gradient(dy, x, torch.ones_like(rstd)),
            "16-bit atomics": lambda dy, x, rstd: weight_gradient(dy, x, rstd, total=sixteen_bits(x)),
            "partial sums in float16": lambda *a: weight_gradient(*a, partial=torch.float16),
        },
        {"partial sums in float16": FLOAT32},
    ),
    Operation(
        "product with 4-bit weights",
        dequantised_inputs,
        lambda x, codes, scales, bias: x @ ((codes - 8) * np.repeat(scales, 128, 0)) + bias,
        {"by operations": dequantised_by_operations, "scaled tiles": dequantised},
        {
            "zero point off by one": lambda *a: dequantised(*a, zero=7),
            "last group's scale stale": lambda x, codes, scales, bias: dequantised(
                x, codes, torch.cat([scales[:-1], scales[-2:-1]]), bias
            ),
            "bias added by both splits": lambda x, codes, scales, bias: dequantised(x, codes, scales, 2 * bias),
            "16-bit accumulator": lambda x, *a: dequantised(x, *a, total=sixteen_bits(x)),
            "TF32": lambda *a: dequantised(*a, narrow=tf32),
        },
        {"TF32": FLOAT32},
    ),
    Operation(
        "group-wise uint8 quantiser",
        lambda rng: (rng.standard_normal((64, 1024)),),
        quantiser_reference,
        {"by a scale": in_float32(quantise_by_operations), "by its inverse": fused(quantise)},
        {
            "256 steps": fused(quantise, levels=256),
            "zero point truncated": fused(quantise, zero=torch.trunc),
            "adds a half and truncates": fused(quantise, rounding=lambda v: (v + 0.5).trunc()),
            "range misses a warp": fused(quantise, seen=96),
            "scale in float16": fused(quantise, saved=through(torch.float16)),
        },
        {"scale in float16": FLOAT32},
    ),
]
