"""Operations that each cost one thing more than `plain`."""

import torch
import triton
import triton.language as tl

import warpwatch as ww

KEPT = {"leak": [], "pool": []}


@triton.jit
def double(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at))


def doubled(x):
    y = torch.empty_like(x)
    double[(2,)](x, y, BLOCK=128)
    return y


BURDENS = {
    "plain": lambda x: None,
    "scratch": lambda x: doubled(x),
    "scratch in turn": lambda x: (doubled(x).shape, doubled(x).shape),
    "leak": lambda x: KEPT["leak"].append(torch.empty(1000)),
    "pool": lambda x: len(KEPT["pool"]) < 8 and KEPT["pool"].append(torch.empty(1000)),
    "keeps the last": lambda x: KEPT.update(last=torch.empty(1000)),
    "device": lambda x: torch.cuda.synchronize(),
    "stream": lambda x: torch.cuda.current_stream().synchronize(),
    "item": lambda x: x[0].item(),
    "copy": lambda x: x.cpu().sum().item(),
    "host tensor": lambda x: (torch.tensor([1, 2]) + 1).tolist(),
    "mask": lambda x: x[x > 1e9],
}


class Double(ww.Op):
    cases = ww.grid(how=list(BURDENS))

    def inputs(self, case, device):
        self.how = case.how
        return torch.randn(256, device=device)

    def call(self, x):
        y = doubled(x)
        BURDENS[self.how](x)
        return y

    def reference(self, x):
        return 2 * x
