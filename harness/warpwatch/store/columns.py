"""A table's columns, derived from its record's type hints, and records as Arrow tables."""

import hashlib
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from warpwatch.store.upgrade import RULES, Rule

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
    upgrade: Rule | None  # gives the value of a row that was written before the column existed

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
        kind = str if get_origin(hint) is Literal else hint
        if kind not in _ARROW_TYPES:
            raise TypeError(f"{record_type.__name__}.{field.name} has a type that the store cannot hold: {hint}")
        upgrade = RULES.get(record_type, {}).get(field.name)
        columns[field.name] = Column(field.name, kind, repeated, optional, field.default, upgrade)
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
    columns = columns_of(record_type).items()
    arrays = {name: array_of(column, [getattr(row, name) for row in rows]) for name, column in columns}
    order = time.time_ns() + np.arange(len(rows), dtype=np.int64)
    return pa.table({**arrays, ID: pa.array(ids, pa.int64()), ORDER: order})


def array_of(column: Column, values: Sequence[Any]) -> pa.Array:
    if column.kind is str:
        values = [list(map(storable_text, value)) if column.repeated else storable_text(value) for value in values]
    return pa.array(values, column.arrow_type)


def first_copies(table: pa.Table) -> np.ndarray[Any, Any]:
    """The positions of the table's distinct rows, in the order in which they were first stored."""
    positions = np.argsort(table[ORDER].to_numpy(), kind="stable")
    ids = table[ID].to_numpy()
    ascending = np.sort(ids)
    if (ascending[1:] == ascending[:-1]).any():
        positions = positions[np.sort(np.unique(ids[positions], return_index=True)[1])]
    return positions


def _microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // timedelta(microseconds=1)


def _content(row: Any) -> str:
    # Defaults and the columns that old rows can be given are left out, so that a new field changes no ID. So is
    # the date of a row from a format that may give none, since such a row is dated by its import.
    undated = getattr(row, "source", _DATED_SOURCES[0]) not in _DATED_SOURCES
    # A direction that is corrected as the row is read must not make an export of it another row.
    corrected = "higher_is_better" if getattr(row, "outdated", "") == "direction" else ""
    parts = []
    for name, column in columns_of(row.__class__).items():
        value = getattr(row, name)
        if value is column.default or column.upgrade or (undated and name == "recorded") or name == corrected:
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
