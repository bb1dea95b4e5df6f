"""The CUPTI tracer, fed with what CUPTI delivered on an H100. bench/record_traces.py makes the recording."""

import ast
import gzip
import importlib
import json
import sys
from contextlib import contextmanager, nullcontext
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.projects import FAKE_CUPY
from warpwatch.worker.timers.stopwatch import Operands

RECORDING = json.loads(gzip.decompress(Path(__file__).with_name("cupti_traces.json.gz").read_bytes()))
MIB = 1 << 20
# What each launch does, by its source: bytes taken, bytes leaked, waits, and what it starts.
COSTS = {
    "plain": (0, 0, 0, 1),
    "scratch": (256 * MIB, 0, 0, 1),
    "scratch that is freed at once": (4 * MIB, 0, 1, 1),
    "leak": (MIB, MIB, 0, 1),
    "pool": (0, 0, 0, 1),
    "device wait": (0, 0, 1, 1),
    "stream wait": (0, 0, 1, 1),
    "fill": (0, 0, 0, 2),
    "temporary of CuPy": (MIB, 0, 0, 2),
    "temporary of PyTorch": (MIB, 0, 0, 2),
    "tensor that is kept": (MIB, MIB, 0, 1),
    "item": (0, 0, 1, 1),
}


@pytest.fixture
def trace(monkeypatch):
    """The tracer binds CuPy and CUPTI as it is imported, so it is imported afresh and not left behind."""
    enums = SimpleNamespace(**{name: IntEnum(name, members) for name, members in RECORDING["enums"].items()})
    monkeypatch.setitem(sys.modules, "cupti", SimpleNamespace(cupti=enums))
    monkeypatch.syspath_prepend(FAKE_CUPY)
    before = set(sys.modules)
    activity = importlib.import_module("warpwatch.worker.tracing.activity")
    monkeypatch.setattr(activity, "_threads_a_multiprocessor", lambda: RECORDING["threads"])
    monkeypatch.setattr("warpwatch.worker.tracing.tracer.gc", SimpleNamespace(collect=lambda: None))

    def replay(name):
        left = list(RECORDING["launches"][name])

        @contextmanager
        def diverted(kinds, take):
            yield
            for record in left.pop(0)["records"]:
                take(SimpleNamespace(**record))

        def calls():
            known = ((n, id_, request and ast.literal_eval(request), t) for n, id_, request, t in left[0]["calls"])
            return nullcontext([activity.Call(*call) for call in known])

        monkeypatch.setattr(activity, "driver_calls", calls)
        monkeypatch.setattr(activity, "watching_pools", lambda: nullcontext(SimpleNamespace(**left[0]["pools"])))
        found = activity.ActivityTracer(SimpleNamespace(diverted=diverted), None).trace(lambda: None, Operands())
        assert not left, "record again: the tracer launches less often"
        return found

    yield replay
    for name in set(sys.modules) - before:
        if name.startswith(("cupy", "warpwatch.worker.timers.", "warpwatch.worker.tracing.")):
            del sys.modules[name]


@pytest.mark.parametrize("name", COSTS)
def test_a_launch_has_the_costs_of_what_it_does(trace, name):
    assert trace(name).costs == dict(
        zip(("gpu_memory", "leaked_memory", "syncs", "launches"), COSTS[name], strict=True)
    )


def test_a_kernel_has_its_shape_and_its_occupancy(trace):
    (plain,), (crowded,) = trace("plain").kernels, trace("much shared memory").kernels
    assert (plain.name, plain.grid, plain.block, plain.occupancy) == ("put", (3, 1, 1), (64, 1, 1), 1)
    # Four blocks of 48 KiB fit in the 228 KiB of a multiprocessor.
    assert (crowded.shared_memory, crowded.occupancy) == (48 << 10, 4 * 64 / 2048)


def test_only_launches_that_ask_the_same_have_the_same_requests(trace):
    different = [trace(name).requests for name in ("plain", "another argument", "much shared memory", "fill")]
    assert all(different) and len(set(different)) == len(different)
    assert trace("plain again").requests == different[0]
    assert not trace("device wait").requests and not trace("scratch").requests
