"""Reads a rate that an earlier release stored as lower-is-better in the direction that its benchmark has today."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from warpwatch.metrics import VALUE, is_rate
from warpwatch.records import PAIRED, Result
from warpwatch.store import reading
from warpwatch.store.columns import Column, columns_of

_COLUMNS = columns_of(Result)
_DIRECTION, _OUTDATED, _BENCHMARK = (_COLUMNS[name] for name in ("higher_is_better", "outdated", "benchmark"))


def read_results(folder: Path, columns: Sequence[Column], filters: reading.Filters) -> pa.Table:
    """Read the table of results, so that the old rows of a rate and its new ones are one series."""
    if all(column.name != _DIRECTION.name for column in (*columns, *filters)):
        return reading.read_table(folder, columns, filters)
    needed = {column.name: column for column in (_DIRECTION, _OUTDATED, _BENCHMARK, *columns)}
    others = {column: values for column, values in filters.items() if column != _DIRECTION}
    table = reading.read_table(folder, list(needed.values()), others)
    old = pc.is_in(table[_OUTDATED.name], pa.array(["direction"]))
    if pc.any(old).as_py():
        stays_lower = pc.is_in(table[_BENCHMARK.name], _declared_lower(folder))
        direction = pc.if_else(old, pc.invert(stays_lower), table[_DIRECTION.name])
        table = table.set_column(table.column_names.index(_DIRECTION.name), _DIRECTION.name, direction)
    if _DIRECTION in filters:
        table = table.filter(pc.is_in(table[_DIRECTION.name], pa.array(filters[_DIRECTION], pa.bool_())))
    return table.select([column.name for column in columns])


def _declared_lower(folder: Path) -> pa.Array:
    """List the benchmarks whose newest row of a rate is lower-is-better, which now only the benchmark can ask for."""
    wanted = {"metric": [VALUE.name], "source": ["warpwatch", PAIRED], "outdated": [""]}
    filters = {_COLUMNS[name]: values for name, values in wanted.items()}
    frame = reading.read_table(folder, [_BENCHMARK, _COLUMNS["unit"], _DIRECTION], filters).to_pandas()
    rates = frame[frame["unit"].isin([unit for unit in frame["unit"].unique() if is_rate(unit)])]
    newest = rates.drop_duplicates(_BENCHMARK.name, keep="last")
    return pa.array(newest.loc[~newest[_DIRECTION.name], _BENCHMARK.name].tolist(), pa.string())
