"""asv takes lower to be better for every value. Where the unit does not bear that out, only the project can say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from warpwatch.formats.parsing.units import known_unit
from warpwatch.formats.readers.asv import FORMAT
from warpwatch.metrics import VALUE
from warpwatch.project.directions import Direction, stated_direction
from warpwatch.records import Result, SeriesKey, case_of, series_of

_COLUMNS = [*SeriesKey._fields, "source", "unit"]


def is_undirected(row: Any, rules: Sequence[Direction]) -> bool:
    """Whether nothing says which way this result is better."""
    return _is_assumed(row) and not stated_direction(rules, case_of(row))


def directed(row: Result, rules: Sequence[Direction]) -> Result:
    return replace(row, higher_is_better=True) if _is_raised(row, rules) else row


def directed_frame(results: pd.DataFrame, rules: Sequence[Direction]) -> pd.DataFrame:
    """The table of results, with the directions that the project states."""
    if not rules:
        return results
    imported = _imported(results)
    kinds = imported.drop_duplicates()
    raised = kinds[[_is_raised(row, rules) for row in kinds.itertuples()]] if len(kinds) else kinds
    rows = imported.index[pd.MultiIndex.from_frame(imported).isin(pd.MultiIndex.from_frame(raised))]
    return results.assign(higher_is_better=results["higher_is_better"] | results.index.isin(rows))


def undirected_series(results: pd.DataFrame, rules: Sequence[Direction]) -> set[SeriesKey]:
    return {series_of(row) for row in _imported(results).drop_duplicates().itertuples() if is_undirected(row, rules)}


def _imported(results: pd.DataFrame) -> pd.DataFrame:
    return results.loc[(results["source"] == FORMAT) & (results["metric"] == VALUE.name), _COLUMNS]


def _is_assumed(row: Any) -> bool:
    return (row.source, row.metric) == (FORMAT, VALUE.name) and known_unit(row.unit) is None


def _is_raised(row: Any, rules: Sequence[Direction]) -> bool:
    return bool(rules) and _is_assumed(row) and stated_direction(rules, case_of(row)) == "higher"
