"""PyTorch's, cuBLAS's and cuDNN's own kernels, at shapes that bring out their split sums and their fast algorithms."""

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from tolerances.development import EPS, attention, convolve, log_softmax, normal, softmax
from tolerances.operation import Operation


def own(name, inputs, reference, **kernels):
    return Operation(name, inputs, reference, kernels, {})


def positive(*shapes):
    return lambda rng: tuple(rng.random(shape) for shape in shapes)


def attending(*backends):
    """The first of these kernels that takes the type."""

    def attend(q, k, v):
        with sdpa_kernel([*backends, SDPBackend.MATH], set_priority=True):
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    return attend


def searched_convolution(x, w):
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        return F.conv2d(x.to(memory_format=torch.channels_last), w, padding=1).contiguous()


OPERATIONS = [
    own("square product", normal((1024, 1024), (1024, 1024)), np.matmul, cuBLAS=torch.matmul),
    own("product with K of 65,536", normal((32, 65536), (65536, 32)), np.matmul, cuBLAS=torch.matmul),
    own("product of positive numbers", positive((64, 32768), (32768, 64)), np.matmul, cuBLAS=torch.matmul),
    own("matrix by vector", normal((1024, 4096), 4096), np.matmul, cuBLAS=torch.mv),
    own("dot product", normal(1 << 20, 1 << 20), np.dot, cuBLAS=torch.dot),
    own("batch of products", normal((16, 128, 64), (16, 64, 128)), np.matmul, cuBLAS=torch.bmm),
    own(
        "wide convolution",
        normal((4, 256, 14, 14), (128, 256, 3, 3)),
        convolve,
        cuDNN=lambda x, w: F.conv2d(x, w, padding=1),
        searched=searched_convolution,
    ),
    own(
        "long attention",
        normal(*[(1, 2, 1024, 128)] * 3),
        attention,
        flash=attending(SDPBackend.FLASH_ATTENTION),
        efficient=attending(SDPBackend.EFFICIENT_ATTENTION),
        cuDNN=attending(SDPBackend.CUDNN_ATTENTION),
    ),
    own(
        "batch norm",
        normal((16, 32, 14, 14)),
        lambda x: (x - x.mean((0, 2, 3), keepdims=True)) / np.sqrt(x.var((0, 2, 3), keepdims=True) + EPS),
        cuDNN=lambda x: F.batch_norm(
            x, None, None, torch.ones(32, device=x.device), torch.zeros(32, device=x.device), True
        ),
    ),
    own("long softmax", normal((8, 131072), scale=3), softmax, torch=lambda x: x.softmax(-1)),
    own("long log-softmax", normal((8, 131072), scale=3), log_softmax, torch=lambda x: x.log_softmax(-1)),
    own("mean of 4 million", positive(1 << 22), np.mean, torch=torch.mean),
]
