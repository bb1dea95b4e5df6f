"""Writes records as strict JSON."""

import json
import math
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any, TextIO

from warpwatch.formats.writers import FileWriter
from warpwatch.records import Commit, Result


def write_json(results: Iterable[Result], commits: Iterable[Commit], out: TextIO) -> None:
    """Write one JSON object, with a row on each line so that grep and diff work on it."""
    for opening, rows in (('{"results": [', results), ('\n], "commits": [', commits)):
        out.write(opening)
        for index, row in enumerate(rows):
            out.write((",\n" if index else "\n") + json.dumps(json_ready(row), allow_nan=False))
    out.write("\n]}\n")


def json_ready(value: Any) -> Any:
    """Turn records into plain values, with dates in ISO 8601 and None for a number that is not finite."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, dict):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, PurePath):
        return str(value)
    if is_dataclass(value):
        return {field.name: json_ready(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return json_ready(value.tolist())
    raise TypeError(f"{type(value).__name__} has no form in JSON")


WRITER = FileWriter(write_json)
