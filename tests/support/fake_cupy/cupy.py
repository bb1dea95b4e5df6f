"""A stand-in for CuPy's ROCm build: streams with real queues, on a simulated clock. Put its folder on PYTHONPATH.

It refuses what that build refuses (stream capture, host callbacks), and has nothing that it lacks. Test kernels are
Python functions given to `enqueue`. A library built by the emulator works too, but runs at once and takes no time.
"""

import ctypes
import functools
import re
import time
import weakref
from types import SimpleNamespace

import numpy as np

LAUNCH_SECONDS = 1e-6
EVENT_SECONDS = 2.5e-6
STEP_SECONDS = 2e-9
BYTES_PER_SECOND = {"cold": 1e12, "warm": 4e12}
CACHE_BYTES = 256 << 20
MEMORY_BYTES = 64 << 30
BLOCK_BYTES = 2 << 20  # the driver hands out memory in these
HIP_COHERENT = 0x40000000

state = SimpleNamespace(now=0.0, streams=[], current=None, cached={}, pinned={}, trace=[], has_faulted=False)
state.hooks, state.allocated = [], {}


class Stream:
    def __init__(self, non_blocking=False):
        self.ptr = 0x1000 + len(state.streams)
        self.queue = []
        state.streams.append(self)

    def use(self):
        state.current = self

    def synchronize(self):
        self.advance(waiting=True)

    def advance(self, waiting=False):
        """Each step returns True while it is blocked. Told that the host waits, it must finish."""
        while self.queue and not self.queue[0](waiting):
            self.queue.pop(0)

    def begin_capture(self, mode=None):
        raise RuntimeError("This function is not supported on HIP")

    def launch_host_func(self, callback, arg):
        raise RuntimeError("This feature is not supported on HIP")


def enqueue(function=None, seconds=0.0, stream=None, name="kernel"):
    def step(waiting):
        state.trace.append(name)
        state.now += LAUNCH_SECONDS + (seconds() if callable(seconds) else seconds)
        if function:
            function()

    stream = stream or state.current
    stream.queue.append(step)
    stream.advance()


def read_seconds(array):
    """Reading an array brings it into the cache, and pushes out what was read longest ago."""
    key = array.host.ctypes.data
    was_cached = state.cached.pop(key, None) is not None
    state.cached[key] = array.host.nbytes
    while sum(state.cached.values()) > CACHE_BYTES:
        del state.cached[next(iter(state.cached))]
    return array.host.nbytes / BYTES_PER_SECOND["warm" if was_cached else "cold"]


class Event:
    def record(self):
        self.time = None

        def step(waiting):
            state.now += EVENT_SECONDS
            self.time = state.now

        state.current.queue.append(step)
        state.current.advance()


class ndarray:
    def __init__(self, shape, dtype=float, memptr=None, host=None):
        self.host = np.zeros(shape, dtype) if host is None else host
        self.shape, self.size, self.dtype = self.host.shape, self.host.size, self.host.dtype
        self.data = SimpleNamespace(ptr=self.host.ctypes.data)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __dlpack__(self, **options):
        return self.host.__dlpack__()

    def __getitem__(self, index):
        return asarray(self.host[index])

    def __setitem__(self, index, other):
        enqueue(lambda: self.host.__setitem__(index, other.host), name="copy")

    def view(self, dtype):
        return asarray(self.host.view(dtype))

    def reshape(self, shape):
        return asarray(self.host.reshape(shape))

    def fill(self, value):
        enqueue(lambda: self.host.fill(value), name="fill")

    def copy(self):
        twin = empty_like(self)
        twin[...] = self
        return twin

    def set(self, data):
        self[...] = asarray(data.copy())

    def get(self, stream=None):
        (stream or state.current).synchronize()
        return self.host.copy()


def asarray(host):
    return ndarray(None, host=host)


def empty_like(array):
    return ndarray(array.shape, array.dtype)


zeros = empty = ones = ndarray


def dot(left, right, out):
    raise ImportError("librocblas.so: cannot open shared object file")


def _gate(address, ticket, polls):
    flags = (ctypes.c_uint32 * 2).from_address(int(address))
    sees_the_host = state.pinned[int(address)][1] & HIP_COHERENT

    def step(waiting):
        if sees_the_host and flags[0] == ticket:
            return False
        if waiting:
            flags[1] = ticket
        return not waiting

    state.current.queue.append(step)


def _chain(value, steps):
    seconds = int(steps) * STEP_SECONDS
    # A long one takes real time too, since the host's clock is its reference.
    deadline = time.perf_counter() + (seconds if seconds > 1e-3 else 0)
    while time.perf_counter() < deadline:
        pass
    enqueue(seconds=seconds)


_KERNELS = {
    "warpwatch_mark": lambda: enqueue(name="mark"),
    "warpwatch_gate": _gate,
    "warpwatch_read": lambda data, count: enqueue(seconds=lambda: read_seconds(data), name="read"),
    "warpwatch_copy": lambda target, source: enqueue(seconds=2 * source.size / BYTES_PER_SECOND["cold"]),
    "warpwatch_chain": _chain,
}


class RawModule:
    def __init__(self, code):
        if re.search(r"\basm\b|%globaltimer|__nanosleep", code):
            raise RuntimeError("HIPRTC_ERROR_COMPILATION")
        self._code = code

    def get_function(self, name):
        if f"void {name}(" not in self._code:
            raise RuntimeError("hipErrorNotFound")
        return lambda grid, block, arguments: _KERNELS[name](*arguments)


def _host_alloc(size, flags):
    memory = ctypes.create_string_buffer(size)
    state.pinned[ctypes.addressof(memory)] = (memory, flags)
    return ctypes.addressof(memory)


class _Pool:
    """As CuPy's does, it keeps what has been freed until it is told to give that back."""

    def __init__(self):
        self._live, self.reserved = weakref.WeakKeyDictionary(), 0

    def malloc(self, size):
        if self.reserved + size > MEMORY_BYTES:
            raise MemoryError(f"Out of memory allocating {size} bytes")
        self.reserved += size
        self._live[block := type("Block", (), {})()] = size
        for hook in state.hooks:
            hook.malloc_postprocess(mem_size=size, mem_ptr=id(block))
        weakref.finalize(block, lambda: [hook.free_postprocess(mem_size=size) for hook in state.hooks])
        return block

    def used_bytes(self):
        return sum(self._live.values())

    def total_bytes(self):
        return self.reserved

    def free_all_blocks(self):
        self.reserved = self.used_bytes()


get_default_memory_pool = functools.cache(_Pool)


class MemoryHook:
    def __enter__(self):
        state.hooks.append(self)

    def __exit__(self, *_):
        state.hooks.remove(self)


def _malloc(size):
    state.allocated[pointer := object()] = size
    return pointer


def _free(pointer):
    _device_synchronize()
    del state.allocated[pointer]


def _memory_info():
    return MEMORY_BYTES + -sum(state.allocated.values()) // BLOCK_BYTES * BLOCK_BYTES, MEMORY_BYTES


def _device_synchronize():
    if state.has_faulted:
        raise RuntimeError("hipErrorIllegalAddress")
    for stream in state.streams:
        stream.synchronize()


Stream().use()
cuda = SimpleNamespace(
    Stream=Stream,
    Event=Event,
    Memory=lambda size: size,
    MemoryHook=MemoryHook,
    MemoryPointer=lambda memory, offset: memory,
    get_current_stream=lambda: state.current,
    get_elapsed_time=lambda start, end: (end.time - start.time) * 1e3,
    runtime=SimpleNamespace(
        is_hip=True,
        hostAlloc=_host_alloc,
        malloc=_malloc,
        free=_free,
        memGetInfo=_memory_info,
        deviceSynchronize=_device_synchronize,
        getDeviceProperties=lambda index: {"l2CacheSize": 8 << 20, "multiProcessorCount": 104},
    ),
)
