"""Keeps a slow reference's answers and bounds in a file, for the next comparison on the same inputs."""

import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.bounds import Bounds
from warpwatch.suite.accuracy.expectation import Expectation, FloatExpectation

_SHORTEST_SECONDS = 0.1
_BYTES_READ_A_SECOND = 200e6
_MOST_BYTES = 256 << 20


def read_bounds(path: Path) -> dict[str, Bounds]:
    """Empty if the file is missing or damaged, which its checksums show."""
    parts: dict[str, dict[str, Any]] = {}
    try:
        with np.load(path) as arrays:
            for key, array in arrays.items():
                name, _, field = key.rpartition(".")
                parts.setdefault(name, {})[field] = bool(array) if array.dtype == bool else array
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return {}
    return {name: Bounds(**own) for name, own in parts.items()}


def keep_bounds(path: Path, expectations: Mapping[str, Expectation], seconds: float) -> None:
    """Writes them if reading them would be quicker than the `seconds` that they took."""
    bounds = {name: each.bounds for name, each in expectations.items() if isinstance(each, FloatExpectation)}
    if seconds < _SHORTEST_SECONDS or len(bounds) < len(expectations):
        return
    arrays: dict[str, Any] = {
        f"{name}.{field.name}": np.asarray(getattr(each, field.name))
        for name, each in bounds.items()
        for field in fields(each)
    }
    if sum(array.nbytes for array in arrays.values()) <= min(_MOST_BYTES, seconds * _BYTES_READ_A_SECOND):
        with suppress(OSError):  # it only saves time, and a container cannot write there
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(draft := path.with_name(f"draft-{os.getpid()}.npz"), **arrays)
            draft.replace(path)
