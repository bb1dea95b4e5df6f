"""The operations that the rule was developed on."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import erf

from tolerances.habits import FLOAT32, in_float32, serial_sum, tf32, tiled_product, truncating, without_tail
from tolerances.operation import Operation

EPS = 1e-5


def normal(*shapes, scale=1.0):
    return lambda rng: tuple(scale * rng.standard_normal(shape) for shape in shapes)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def log_softmax(x):
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def shifted_exp(x):
    return torch.exp2((x - x.amax(-1, keepdim=True)) * math.log2(math.e))


def log_sum_exp(x, seen=None):
    return x.amax(-1, keepdim=True) + serial_sum(shifted_exp(x)[..., :seen]).log()


def layer_norm(x, w, b, eps=EPS, count=0, seen=None):
    n = x.shape[-1]
    centred = x - serial_sum(x[..., :seen]) / n
    return centred * torch.rsqrt(serial_sum(centred[..., :seen] ** 2) / (n - count) + eps) * w + b


def rms_norm(x, w, seen=None):
    return x * torch.rsqrt(serial_sum(x[..., :seen] ** 2) / x.shape[-1] + EPS) * w


def tanh_gelu(x, cubic=0.044715):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + cubic * x * x * x)))


def rotary_inputs(rng):
    angles = np.arange(128)[:, None] * 10000.0 ** (-np.arange(32) / 32)
    return rng.standard_normal((4, 128, 64)), np.cos(angles), np.sin(angles)


def rotate(x, cos, sin, join=torch.cat, sign=1):
    a, b = x[..., :32], x[..., 32:]
    return join([a * cos - b * sin, b * cos + sign * a * sin], -1)


def attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf)) @ v


def flash(q, k, v, *, rescale=True, diagonal=0, scale=None, narrow=lambda x: x):
    """Attention by blocks of keys with a running maximum, its probabilities rounded to the type."""
    top, total, out, n = torch.tensor(-1e30), 0.0, 0.0, q.shape[-2]
    mask = torch.ones(n, n, dtype=torch.bool, device=q.device).tril(diagonal)
    for start in range(0, n, 32):
        keys = slice(start, start + 32)
        scores = narrow(q.float()) @ narrow(k[..., keys, :].float()).mT * (scale or q.shape[-1] ** -0.5)
        scores = scores.masked_fill(~mask[:, keys], -math.inf)
        new = torch.maximum(top, scores.amax(-1, keepdim=True))
        p, old = torch.exp(scores - new), torch.exp(top - new)
        out = out * (old if rescale else 1) + p.to(q.dtype).float() @ v[..., keys, :].float()
        top, total = new, total * old + p.sum(-1, keepdim=True)
    return (out / total).to(q.dtype)


def block_scan(x, carry=lambda totals: totals.cumsum(-2) - totals):
    blocks = x.reshape(len(x), -1, 64).cumsum(-1)
    return (blocks + carry(blocks[..., -1:])).reshape(x.shape)


def narrow_lanes(x):
    """A sum whose 32 lanes each keep their total in 16 bits."""
    total = torch.zeros(len(x), 32, dtype=x.dtype if x.element_size() == 2 else torch.float16, device=x.device)
    for part in x.reshape(len(x), -1, 32).unbind(1):
        total = total + part.to(total.dtype)
    return total.float().sum(-1).to(x.dtype)


def swapped_tiles(y):
    y = y.clone()
    y[16:32, 16:32], y[32:48, 32:48] = y[32:48, 32:48].clone(), y[16:32, 16:32].clone()
    return y


def quantise(x, rounding=torch.round, levels=127, seen=None):
    return rounding(x * (levels / x[..., :seen].abs().amax(-1, keepdim=True))).clamp(-128, 127).to(torch.int8)


def picked(x, labels):
    return x.gather(-1, labels[:, None])


def convolve(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    return np.einsum("nchwrs,kcrs->nkhw", windows, w, optimize=True)


def by_columns(x, w, mode="constant", product=torch.matmul):
    columns = F.unfold(F.pad(x, (1, 1, 1, 1), mode), 3)
    return product(w.flatten(1), columns).reshape(len(x), len(w), *x.shape[2:])


def product(name, m, k, n, draw="standard_normal"):
    return Operation(
        name,
        lambda rng: (getattr(rng, draw)((m, k)), getattr(rng, draw)((k, n))),
        lambda a, b: a @ b,
        {"torch": torch.matmul, "serial tiles": lambda a, b: tiled_product(a, b, 8)},
        {
            "last K tile dropped": lambda a, b: a[:, : -k // 128] @ b[: -k // 128],
            "tiles swapped": lambda a, b: swapped_tiles(a @ b),
            "16-bit accumulator": lambda a, b: tiled_product(
                a, b, 16, a.dtype if a.element_size() == 2 else torch.half
            ),
            "TF32": lambda a, b: tf32(a) @ tf32(b),
        },
        {"TF32": FLOAT32},
    )


OPERATIONS = [
    Operation(
        "softmax",
        normal((64, 1000), scale=3),
        softmax,
        {"torch": lambda x: x.softmax(-1), "serial": in_float32(lambda x: shifted_exp(x) / serial_sum(shifted_exp(x)))},
        {
            "sum misses its tail": in_float32(lambda x: shifted_exp(x) / serial_sum(shifted_exp(x)[:, :992])),
            "tail not written": lambda x: without_tail(x.softmax(-1), 8),
            "truncated": truncating(lambda x: x.softmax(-1)),
        },
    ),
    Operation(
        "softmax of a vocabulary",
        normal((4, 32000), scale=4),
        softmax,
        {
            "by operations": lambda x: (e := (x - x.amax(-1, keepdim=True)).exp()) / e.sum(-1, keepdim=True),
            "serial": in_float32(lambda x: shifted_exp(x) / serial_sum(shifted_exp(x))),
        },
        {
            "a warp's share lost": in_float32(lambda x: shifted_exp(x) / serial_sum(shifted_exp(x)[:, 8000:])),
            "base 2": lambda x: (x * math.log(2)).softmax(-1),
            "blocks normalised apart": lambda x: x.reshape(4, 2, -1).softmax(-1).reshape(x.shape) / 2,
        },
    ),
    Operation(
        "log-softmax",
        normal((64, 1000), scale=2),
        log_softmax,
        {"torch": lambda x: x.log_softmax(-1), "serial": in_float32(lambda x: x - log_sum_exp(x))},
        {
            "sum misses its tail": in_float32(lambda x: x - log_sum_exp(x, 960)),
            "epsilon in the log": in_float32(lambda x: (x.softmax(-1) + 1e-6).log()),
            "maximum not added back": in_float32(lambda x: x - serial_sum(shifted_exp(x)).log()),
        },
    ),
    Operation(
        "cross-entropy",
        lambda rng: (2 * rng.standard_normal((256, 500)), rng.integers(500, size=256)),
        lambda x, labels: -log_softmax(x)[np.arange(len(x)), labels],
        {
            "torch": lambda x, labels: F.cross_entropy(x, labels, reduction="none"),
            "serial": in_float32(lambda x, labels: (log_sum_exp(x) - picked(x, labels))[:, 0]),
        },
        {
            "sum misses its tail": in_float32(lambda x, labels: (log_sum_exp(x, 480) - picked(x, labels))[:, 0]),
            "last row's label": lambda x, y: F.cross_entropy(
                x, torch.cat([y[:-1], (y[-1:] + 1) % 500]), reduction="none"
            ),
            "label smoothing left on": lambda x, y: F.cross_entropy(x, y, reduction="none", label_smoothing=0.1),
        },
    ),
    Operation(
        "layer norm",
        normal((64, 768), 768, 768),
        lambda x, w, b: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPS) * w + b,
        {"torch": lambda x, w, b: F.layer_norm(x, (768,), w, b, EPS), "serial": in_float32(layer_norm)},
        {
            "divides by n - 1": in_float32(lambda *a: layer_norm(*a, count=1)),
            "sums miss their tail": in_float32(lambda *a: layer_norm(*a, seen=736)),
            "no epsilon": in_float32(lambda *a: layer_norm(*a, eps=0)),
            "bias before the weight": lambda x, w, b: (F.layer_norm(x, (768,)) + b) * w,
            "truncated": truncating(layer_norm),
        },
        {"divides by n - 1": FLOAT32, "no epsilon": FLOAT32},
    ),
    Operation(
        "RMS norm",
        normal((64, 4096), 4096),
        lambda x, w: x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * w,
        {
            "by operations": lambda x, w: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS) * w,
            "serial": in_float32(rms_norm),
        },
        {
            "sum misses its tail": in_float32(lambda x, w: rms_norm(x, w, 3968)),
            "subtracts the mean": in_float32(lambda x, w: rms_norm(x - x.mean(-1, keepdim=True), w)),
            "truncated": truncating(rms_norm),
        },
    ),
    Operation(
        "variance of shifted rows",
        lambda rng: (8 + rng.standard_normal((128, 200)),),
        lambda x: x.var(-1),
        {
            "torch": lambda x: x.var(-1, correction=0),
            "serial": in_float32(lambda x: serial_sum((x - serial_sum(x) / 200) ** 2)[:, 0] / 200),
        },
        {
            "one pass in the type": lambda x: (x * x).mean(-1) - x.mean(-1) ** 2,
            "padding counted": in_float32(lambda x: F.pad(x, (0, 24)).var(-1, correction=0)),
            "misses its tail": in_float32(lambda x: ((x - x.mean(-1, keepdim=True))[:, :192] ** 2).sum(-1) / 200),
        },
    ),
    Operation(
        "GELU",
        normal(50_000, scale=2),
        lambda x: 0.5 * x * (1 + erf(x / np.sqrt(2))),
        {"torch": F.gelu, "by operations": lambda x: 0.5 * x * (1 + torch.erf(x * 0.5**0.5))},
        {
            "the tanh form": in_float32(tanh_gelu),
            "the sigmoid form": in_float32(lambda x: x * torch.sigmoid(1.702 * x)),
            "tail not written": lambda x: without_tail(F.gelu(x), 80),
            "truncated": truncating(F.gelu),
        },
        {"the tanh form": FLOAT32},
    ),
    Operation(
        "GELU by tanh",
        normal((64, 1024)),
        lambda x: 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
        {"torch": lambda x: F.gelu(x, approximate="tanh"), "by operations": tanh_gelu},
        {
            "a digit lost": in_float32(lambda x: tanh_gelu(x, 0.44715)),
            "no cubic term": in_float32(lambda x: tanh_gelu(x, 0)),
            "truncated": truncating(tanh_gelu),
        },
    ),
    Operation(
        "SwiGLU",
        normal((64, 1024), (64, 1024)),
        lambda a, b: a / (1 + np.exp(-a)) * b,
        {
            "torch": lambda a, b: F.silu(a) * b,
            "by exp2": in_float32(lambda a, b: a * b / (1 + torch.exp2(-1.442695041 * a))),
        },
        {
            "operands swapped": lambda a, b: F.silu(b) * a,
            "clamped at 3": lambda a, b: F.silu(a.clamp(max=3)) * b,
            "hard sigmoid": lambda a, b: F.hardswish(a) * b,
        },
    ),
    Operation(
        "rotary embedding",
        rotary_inputs,
        lambda x, cos, sin: rotate(x, cos, sin, np.concatenate),
        {"by operations": rotate, "fused": in_float32(rotate)},
        {
            "a sign": lambda *a: rotate(*a, sign=-1),
            "positions off by one": lambda x, cos, sin: rotate(x, cos.roll(1, 0), sin.roll(1, 0)),
            "tables in bfloat16": lambda x, cos, sin: rotate(x, *(t.bfloat16().to(x.dtype) for t in (cos, sin))),
            "truncated": truncating(rotate),
        },
        {"tables in bfloat16": FLOAT32},
    ),
    Operation(
        "causal attention",
        normal(*[(2, 128, 64)] * 3),
        attention,
        {"torch": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), "by blocks": flash},
        {
            "not rescaled": lambda *a: flash(*a, rescale=False),
            "mask off by one": lambda *a: flash(*a, diagonal=1),
            "scale of a padded head": lambda *a: flash(*a, scale=72**-0.5),
            "TF32": lambda *a: flash(*a, narrow=tf32),
        },
        {"TF32": FLOAT32},
    ),
    Operation(
        "prefix sum",
        normal((16, 4096)),
        lambda x: x.cumsum(-1),
        {"torch": in_float32(lambda x: x.cumsum(-1)), "by blocks": in_float32(block_scan)},
        {
            "exclusive": in_float32(lambda x: x.cumsum(-1) - x),
            "carry of one block only": in_float32(lambda x: block_scan(x, lambda t: F.pad(t, (0, 0, 1, -1)))),
            "carry in float16": in_float32(lambda x: block_scan(x, lambda t: (t.cumsum(-2) - t).half().float())),
            "carry lost at a boundary": in_float32(lambda x: x.reshape(16, 2, -1).cumsum(-1).reshape(x.shape)),
        },
        {"carry in float16": FLOAT32},
    ),
    Operation(
        "long sum",
        lambda rng: (rng.random((1, 1 << 18)) / 16,),
        lambda x: x.sum(-1),
        {"torch": lambda x: x.sum(-1), "serial": in_float32(lambda x: serial_sum(x)[:, 0])},
        {
            "1.6% dropped": lambda x: x[:, : -(1 << 12)].sum(-1),
            "a block counted twice": lambda x: (x.float().sum(-1) + x[:, : 1 << 14].float().sum(-1)).to(x.dtype),
            "16-bit accumulator": narrow_lanes,
        },
    ),
    Operation(
        "row sums",
        normal((64, 8192)),
        lambda x: x.sum(-1),
        {"torch": lambda x: x.sum(-1), "serial": in_float32(lambda x: serial_sum(x)[:, 0])},
        {
            "misses its tail": lambda x: x[:, :-32].sum(-1),
            "16-bit accumulator": narrow_lanes,
            "reads into the next row": lambda x: (x.float().sum(-1) + x.roll(-1, 0)[:, :32].float().sum(-1)).to(
                x.dtype
            ),
        },
    ),
    product("product with long K", 64, 8192, 64),
    Operation(
        "convolution",
        normal((2, 32, 16, 16), (32, 32, 3, 3)),
        convolve,
        {"torch": lambda x, w: F.conv2d(x, w, padding=1), "by columns": in_float32(by_columns)},
        {
            "edge repeated": in_float32(lambda x, w: by_columns(x, w, "replicate")),
            "last channel dropped": lambda x, w: F.conv2d(x[:, :-1], w[:, :-1], padding=1),
            "filter flipped": lambda x, w: F.conv2d(x, w.flip(-1), padding=1),
            "TF32": lambda x, w: by_columns(tf32(x), tf32(w)),
        },
        {"TF32": FLOAT32},
    ),
    Operation(
        "int8 quantiser",
        normal((64, 1024)),
        lambda x: np.rint(x * 127 / np.abs(x).max(-1, keepdims=True)),
        {
            "by a scale": in_float32(lambda x: (x / (x.abs().amax(-1, keepdim=True) / 127)).round().to(torch.int8)),
            "halves away": in_float32(lambda x: quantise(x, lambda v: (v + 0.5 * v.sign()).trunc())),
        },
        {
            "truncates": in_float32(lambda x: quantise(x, torch.trunc)),
            "128 levels": in_float32(lambda x: quantise(x, levels=128)),
            "maximum misses its tail": in_float32(lambda x: quantise(x, seen=768)),
        },
    ),
]
