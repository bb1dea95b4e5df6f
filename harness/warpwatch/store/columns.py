"""A table's columns, derived from its record's type hints, and records as Arrow tables."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

# Every file has two columns of its own: what makes a row the same row in any store, and its place in time.
ID = "_id"
ORDER = "_order"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATED_SOURCES = ("warpwatch", "asv")

_ARROW_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime: pa.timestamp("us", tz="UTC"),
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: type  # of the value, or of each item when `repeated`
    repeated: bool
    optional: bool
    default: Any  # MISSING when the field has no fixed default
    choices: tuple[str, ...]

    @property
    def arrow_type(self) -> pa.DataType:
        item = _ARROW_TYPES[self.kind]
        return pa.list_(item) if self.repeated else item

    @property
    def fallback(self) -> Any:
        """What the column reads as in a file that was written before it existed."""
        if self.default is not MISSING:
            return self.default
        if self.repeated:
            return ()
        return EPOCH if self.kind is datetime else self.kind()


@cache
def columns_of(record_type: type) -> dict[str, Column]:
    hints = get_type_hints(record_type)
    columns = {}
    for field in fields(record_type):
        hint = hints[field.name]
        optional = get_origin(hint) in (Union, UnionType)
        if optional:
            (hint,) = (member for member in get_args(hint) if member is not NoneType)
        repeated = get_origin(hint) is tuple
        if repeated:
            hint = get_args(hint)[0]
        choices = get_args(hint) if get_origin(hint) is Literal else ()
        kind = str if choices else hint
        if kind not in _ARROW_TYPES:
            raise TypeError(f"{record_type.__name__}.{field.name} has a type that the store cannot hold: {hint}")
        columns[field.name] = Column(field.name, kind, repeated, optional, field.default, choices)
    return columns


def storable_text(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold, and NULs, at which pandas cuts a string short."""
    if not text.isascii():
        text = text.encode("utf-8", "backslashreplace").decode()
    return text.replace("\0", "\\x00")


def row_ids(rows: Sequence[Any]) -> list[int]:
    """A hash of each row's content. Equal rows of one batch are told apart by counting them."""
    seen: Counter[bytes] = Counter()
    ids = []
    for row in rows:
        digest = hashlib.blake2b(_content(row).encode(), digest_size=8)
        content = digest.digest()
        digest.update(b"%d" % seen[content])
        seen[content] += 1
        ids.append(int.from_bytes(digest.digest(), "little", signed=True))
    return ids


def to_arrow(record_type: type, rows: Sequence[Any], ids: Sequence[int]) -> pa.Table:
    arrays = {
        name: array_of(column, [getattr(row, name) for row in rows]) for name, column in columns_of(record_type).items()
    }
    arrays[ID] = from_numpy(np.array(ids, np.int64))
    arrays[ORDER] = from_numpy(time.time_ns() + np.arange(len(rows), dtype=np.int64))
    return pa.Table.from_arrays(list(arrays.values()), names=list(arrays))


def array_of(column: Column, values: Sequence[Any]) -> pa.Array:
    """Built from buffers, because `pyarrow.array` imports pandas, which takes longer than the append."""
    if not column.repeated:
        return _flat_array(column.kind, values)
    items = _flat_array(column.kind, [item for value in values for item in value])
    return pa.Array.from_buffers(column.arrow_type, len(values), [None, _offsets(values)], children=[items])


def from_numpy(values: np.ndarray[Any, Any]) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def integers(column: pa.ChunkedArray) -> np.ndarray[Any, np.dtype[np.int64]]:
    """The ID or ORDER column in NumPy, again without pandas."""
    chunks = [np.frombuffer(c.buffers()[1], np.int64, len(c), 8 * c.offset) for c in column.chunks if len(c)]
    return np.concatenate(chunks) if chunks else np.empty(0, np.int64)


def first_copies(table: pa.Table) -> np.ndarray[Any, Any]:
    """The positions of the table's distinct rows, in the order in which they were first stored."""
    positions = np.argsort(integers(table[ORDER]), kind="stable")
    ids = integers(table[ID])
    ascending = np.sort(ids)
    if (ascending[1:] == ascending[:-1]).any():
        positions = positions[np.sort(np.unique(ids[positions], return_index=True)[1])]
    return positions


def _flat_array(kind: type, values: Sequence[Any]) -> pa.Array:
    present = _bits(value is not None for value in values)
    if kind is str:
        encoded = [storable_text(value or "").encode() for value in values]
        buffers = [_offsets(encoded), pa.py_buffer(b"".join(encoded))]
    elif kind is bool:
        buffers = [_bits(values)]
    else:
        if kind is datetime:
            values = [None if value is None else _microseconds(value) for value in values]
        numbers = [0 if value is None else value for value in values]
        buffers = [pa.py_buffer(np.array(numbers, np.float64 if kind is float else np.int64))]
    return pa.Array.from_buffers(_ARROW_TYPES[kind], len(values), [present, *buffers])


def _bits(flags: Iterable[Any]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.fromiter(flags, bool), bitorder="little"))


def _offsets(values: Sequence[Any]) -> pa.Buffer:
    offsets = np.cumsum([0, *map(len, values)])
    if offsets[-1] >= 2**31:
        raise OverflowError("one column of one append holds at most 2 GiB")
    return pa.py_buffer(offsets.astype(np.int32))


def _microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // timedelta(microseconds=1)


def _content(row: Any) -> str:
    # Defaults are left out, so that a new field changes no ID. So is the date of a row from a format
    # that may give none, since such a row is dated by its import.
    undated = getattr(row, "source", _DATED_SOURCES[0]) not in _DATED_SOURCES
    parts = []
    for name, column in columns_of(row.__class__).items():
        value = getattr(row, name)
        if value is column.default or (undated and name == "recorded"):
            continue
        if column.repeated:
            plain: Any = tuple(_canonical(column.kind, item) for item in value)
        else:
            plain = _canonical(column.kind, value)
        if plain != column.default:
            parts.append(f"{name}={plain!a}")
    return "\n".join(sorted(parts))


def _canonical(kind: type, value: Any) -> Any:
    """The value as an export gives it back, where what is not finite has become null."""
    if value is None:
        return None
    if kind is str:
        return storable_text(str(value))
    if kind is float:
        return float(value) if math.isfinite(value) else None
    return _microseconds(value) if kind is datetime else kind(value)
