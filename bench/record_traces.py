"""Prints the costs that CUPTI finds in launches whose costs are known, and keeps its records in a file.

python bench/record_traces.py OUT.json.gz       Needs an NVIDIA GPU, and PyTorch.
"""

import gzip
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import cupy
import numpy as np
import torch
from cupti import cupti

from warpwatch.worker.gpu import GpuDevice
from warpwatch.worker.timers.stopwatch import Operands
from warpwatch.worker.tracing import activity

MIB = 1 << 20
ENUMS = ("ActivityKind", "ActivityMemoryKind", "ActivityMemoryOperationType")
FIELDS = """
    kind correlation_id name start end bytes memory_kind memory_operation_type src_kind dst_kind grid_x grid_y grid_z
    block_x block_y block_z registers_per_thread static_shared_memory dynamic_shared_memory shared_memory_executed
"""
SOURCE = 'extern "C" __global__ void put(float* y, float value) { y[threadIdx.x] = value; }'


def scenarios(stream: int) -> dict:
    y, tensor, kept = cupy.zeros(MIB // 4, np.float32), torch.zeros(MIB // 4, device="cuda"), []
    kernel, pool, runtime = cupy.RawKernel(SOURCE, "put"), [], cupy.cuda.runtime

    def put(value: float = 1.0, shared: int = 0) -> None:
        kernel((3,), (64,), (y, np.float32(value)), shared_mem=shared)

    return {
        "plain": put,
        "plain again": put,
        "another argument": lambda: put(2.0),
        "much shared memory": lambda: put(shared=48 << 10),
        "scratch": lambda: (runtime.freeAsync(runtime.mallocAsync(256 * MIB, stream), stream), put()),
        "scratch that is freed at once": lambda: (runtime.free(runtime.malloc(4 * MIB)), put()),
        "leak": lambda: (runtime.malloc(MIB), put()),
        "pool": lambda: (len(pool) < 4 and pool.append(runtime.malloc(MIB)), put()),
        "device wait": lambda: (put(), runtime.deviceSynchronize()),
        "stream wait": lambda: (put(), runtime.streamSynchronize(stream)),
        "fill": lambda: (runtime.memsetAsync(y.data.ptr, 0, MIB, stream), put()),
        "temporary of CuPy": lambda: cupy.add(y + 1, 1, out=y),
        "temporary of PyTorch": lambda: torch.add(tensor + 1, 1, out=tensor),
        "tensor that is kept": lambda: kept.append(tensor + 1),
        "item": lambda: tensor[0].item(),
    }


def main(path: Path) -> None:
    device = GpuDevice("cupti")
    tracer, seen = device.tracer(cold=False), []
    receive, calling, watching = tracer._receive, activity.driver_calls, activity.watching_pools

    def tapped_receive(record: object) -> None:
        seen[-1]["records"].append({name: getattr(record, name) for name in FIELDS.split() if hasattr(record, name)})
        receive(record)

    @contextmanager
    def tapped_calls():
        with calling() as calls:
            yield calls
        seen[-1]["calls"] = [
            (c.name, c.correlation_id, c.request and repr(c.request), c.resident_threads) for c in calls
        ]

    @contextmanager
    def tapped_pools():
        seen.append({"records": []})
        with watching() as pools:
            yield pools
        seen[-1]["pools"] = {name: getattr(pools, name) for name in ("held", "peak", "reserved")}

    tracer._receive, activity.driver_calls, activity.watching_pools = tapped_receive, tapped_calls, tapped_pools
    recorded = {}
    for name, launch in scenarios(device.stream).items():
        launch()
        seen.clear()
        trace = tracer.trace(launch, Operands())
        recorded[name] = list(seen)
        print(f"{name:32}{trace.costs} {trace.requests[:8]} {[call[0] for call in seen[-1]['calls']]}")
    enums = {name: {each.name: each.value for each in getattr(cupti, name)} for name in ENUMS}
    whole = {"threads": activity._threads_a_multiprocessor(), "enums": enums, "launches": recorded}
    text = json.dumps(whole, separators=(",", ":"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
