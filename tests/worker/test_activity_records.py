"""Records that C code writes by NVIDIA's own header, and that the real CUPTI steps through. Triton ships both."""

import ctypes
import importlib.util
import subprocess
from pathlib import Path

import pytest

from warpwatch.worker.timers.activity_records import receive_records

NVIDIA = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia"
SOURCE = """
#include <cupti_activity.h>
#include <string.h>
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc r, CUpti_BuffersCallbackCompleteFunc c) {
    request = r, complete = c;
    return CUPTI_SUCCESS;
}
#define WRITE(Type, ...) { Type one = {__VA_ARGS__}; memcpy(at, &one, sizeof one); at += sizeof one; }
void deliver(void) {
    uint8_t* buffer;
    size_t size, most;
    request(&buffer, &size, &most);
    uint8_t* at = buffer;
    WRITE(CUpti_ActivityKernel9, .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "put", .start = 1ull << 60,
          .end = 2, .correlationId = 3, .streamId = 4, .gridX = 5, .gridY = 6, .gridZ = 7, .blockX = 8, .blockY = 9,
          .blockZ = 10, .registersPerThread = 11, .staticSharedMemory = 12, .dynamicSharedMemory = 13,
          .sharedMemoryExecuted = 14)
    WRITE(CUpti_ActivityAPI, .kind = CUPTI_ACTIVITY_KIND_RUNTIME)
    WRITE(CUpti_ActivityMemcpy6, .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .start = 1, .end = 2, .correlationId = 3,
          .srcKind = 4, .dstKind = 5)
    WRITE(CUpti_ActivityMemset4, .kind = CUPTI_ACTIVITY_KIND_MEMSET, .start = 1, .end = 2, .correlationId = 3)
    WRITE(CUpti_ActivityMemory4, .kind = CUPTI_ACTIVITY_KIND_MEMORY2, .memoryOperationType = 1, .memoryKind = 2,
          .correlationId = 3, .bytes = 1ull << 40)
    complete(0, 0, buffer, size, at - buffer);
}
"""
KERNEL = """end correlation_id stream_id grid_x grid_y grid_z block_x block_y block_z registers_per_thread
    static_shared_memory dynamic_shared_memory shared_memory_executed"""
WRITTEN = [
    {"kind": 10, "name": "put", "start": 1 << 60, **{name: value for value, name in enumerate(KERNEL.split(), 2)}},
    {"kind": 1, "start": 1, "end": 2, "correlation_id": 3, "src_kind": 4, "dst_kind": 5},
    {"kind": 2, "start": 1, "end": 2, "correlation_id": 3},
    {"kind": 49, "memory_operation_type": 1, "memory_kind": 2, "correlation_id": 3, "bytes": 1 << 40},
]


@pytest.fixture
def library(tmp_path):
    (tmp_path / "writer.c").write_text(SOURCE)
    real = NVIDIA / "lib/cupti"
    linking = [f"-L{real}", f"-Wl,-rpath,{real}", "-Wl,--no-as-needed", "-lcupti"]
    command = ["cc", "-shared", "-fPIC", f"-I{NVIDIA / 'include'}", "writer.c", "-o", "writer.so", *linking]
    subprocess.run(command, cwd=tmp_path, check=True)
    return ctypes.CDLL(tmp_path / "writer.so")


def test_each_field_is_read_where_the_header_puts_it_and_other_kinds_are_passed_over(library):
    seen = []

    def receive(records):
        seen.append([{name: getattr(one, name) for name in names} for one, names in zip(records, WRITTEN, strict=True)])

    receive_records(library, receive)
    library.deliver()
    library.deliver()
    assert seen == [WRITTEN, WRITTEN]
