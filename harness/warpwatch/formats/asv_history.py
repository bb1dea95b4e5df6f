"""Fits asv's results into a store, so that environments stay apart and keep their cells in later imports."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from warpwatch.formats.model import Imported
from warpwatch.formats.readers.asv import FORMAT, REIMPORTED
from warpwatch.records import CONDITIONS, Result, SeriesKey
from warpwatch.store.tables import Store

Cells = dict[tuple[str, str], str]  # by device and run, which is asv's machine/environment


def stored_cells(store: Store, base: str) -> Cells:
    frame = store.read("results", columns=["device", "run", "cell"], source=FORMAT).drop_duplicates()
    rows = frame.itertuples(index=False, name=None)
    return {(device, run): cell for device, run, cell in rows if cell == base or cell.startswith(f"{base}/")}


def assign_cells(rows: Sequence[Result], base: str, stored: Cells, own_cell: Callable[[str], str]) -> Cells:
    """Give each environment a cell. On each CPU model, the one that ran last gets the cell that new runs go on in."""
    latest: dict[tuple[str, str], datetime] = {}
    for row in rows:
        latest[row.device, row.run] = max(row.recorded, latest.get((row.device, row.run), row.recorded))
    cells = dict(stored)
    for device, run in sorted(latest.keys() - cells.keys(), key=lambda key: (latest[key], key), reverse=True):
        wanted = own_cell(run.rpartition("/")[2]) or base
        taken = any(key[0] == device and cell == wanted for key, cell in cells.items())
        cells[device, run] = f"{base}/{run.replace('/', '-')}" if taken else wanted
    return {key: cells[key] for key in latest}


def in_cells(file: Imported, cells: Cells) -> Imported:
    def placed(row: Result) -> Result:
        cell = cells[row.device, row.run] if row.source == FORMAT else row.cell
        return row if cell == row.cell else replace(row, cell=cell)

    return replace(file, rows=tuple(map(placed, file.rows))) if file.format == FORMAT else file


class KnownResults:
    """Tells whether the store has an asv result already, even if some of its fields have changed since."""

    # A later benchmarks.json may rename an old result's parameters, or drop its unit.
    _MEASUREMENT = ("cell", "run", "commit", "benchmark", "recorded", "value")
    # Our own export keeps only a part of each row.
    _POINT = ("commit", *SeriesKey._fields, *CONDITIONS)

    def __init__(self, store: Store, rows: Sequence[Result]) -> None:
        self._keys: dict[str, tuple[Sequence[str], set[tuple[Any, ...]]]] = {}
        for source, columns, only in ((FORMAT, self._MEASUREMENT, FORMAT), (REIMPORTED, self._POINT, None)):
            if commits := {row.commit for row in rows if row.source == source}:
                frame = store.read("results", columns=columns, commit=commits, source=only, dirty=False)
                self._keys[source] = (columns, set(map(_key, frame.itertuples(index=False, name=None))))

    def __contains__(self, row: Result) -> bool:
        columns, keys = self._keys.get(row.source, ((), set()))
        return _key([getattr(row, name) for name in columns]) in keys


def _key(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(None if isinstance(value, float) and math.isnan(value) else value for value in values)
