"""Reads CUPTI's buffers of activity records, whose layouts are those of cupti_activity.h in CUDA 12 and 13.

cupti-python takes about 100 µs to make each record into an object, which is longer than most launches last.
"""

import ctypes
from collections.abc import Callable
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_int32,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

MEMCPY, MEMSET, CONCURRENT_KERNEL, MEMORY2 = 1, 2, 10, 49
_BUFFER_BYTES = 1 << 20
_Request = CFUNCTYPE(None, POINTER(c_void_p), POINTER(c_size_t), POINTER(c_size_t))
_Complete = CFUNCTYPE(None, c_void_p, c_uint32, c_void_p, c_size_t, c_size_t)
_CALLBACKS: list[Any] = []  # CUPTI may call them until the process ends


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Kernel(Structure):
    _fields_ = (
        ("kind", c_uint32),
        *_each(c_uint8, "cache_config shared_memory_config"),
        ("registers_per_thread", c_uint16),
        *_each(c_uint32, "cache_requested cache_executed"),
        *_each(c_uint64, "start end completed"),
        *_each(c_uint32, "device_id context_id stream_id"),
        *_each(c_int32, "grid_x grid_y grid_z block_x block_y block_z static_shared_memory dynamic_shared_memory"),
        *_each(c_uint32, "local_memory_per_thread local_memory_total correlation_id"),
        ("grid_id", c_uint64),
        ("name_bytes", c_char_p),
        *_each(c_uint64, "reserved queued submitted"),
        *_each(c_uint32, "launch_settings shared_memory_executed"),
    )

    @property
    def name(self) -> str:
        return (self.name_bytes or b"").decode(errors="replace")


class _Copy(Structure):
    """A fill is laid out alike, with its value in the place of the three kinds and the flags."""

    _fields_ = (
        ("kind", c_uint32),
        *_each(c_uint8, "copy_kind src_kind dst_kind flags"),
        *_each(c_uint64, "bytes start end"),
        *_each(c_uint32, "device_id context_id stream_id correlation_id"),
    )


class _Memory(Structure):
    _fields_ = (
        *_each(c_uint32, "kind memory_operation_type memory_kind correlation_id"),
        *_each(c_uint64, "address bytes"),
    )


_LAYOUTS: dict[int, type[Structure]] = {MEMCPY: _Copy, MEMSET: _Copy, CONCURRENT_KERNEL: _Kernel, MEMORY2: _Memory}


def receive_records(library: ctypes.CDLL, receive: Callable[[list[Any]], None]) -> None:
    """From now on, `receive` gets each buffer's records, on any thread. They are valid only until it returns."""
    buffers = {}

    def request(address: Any, size: Any, most_records: Any) -> None:
        buffer = ctypes.create_string_buffer(_BUFFER_BYTES)
        buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), _BUFFER_BYTES, 0

    def complete(_context: int, _stream: int, address: int, _size: int, filled: int) -> None:
        buffer, place, records = buffers.pop(address), c_void_p(), []
        while not library.cuptiActivityGetNextRecord(buffer, c_size_t(filled), ctypes.byref(place)) and place.value:
            if layout := _LAYOUTS.get(c_uint32.from_address(place.value).value):
                records.append(layout.from_address(place.value))
        receive(records)

    _CALLBACKS.extend(callbacks := (_Request(request), _Complete(complete)))
    if error := library.cuptiActivityRegisterCallbacks(*callbacks):
        raise RuntimeError(f"CUPTI gave error {error}")
