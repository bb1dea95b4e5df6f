"""Rows for the store's tests."""

from warpwatch.records import Result
from warpwatch.store import files
from warpwatch.store.columns import row_ids, to_arrow
from warpwatch.store.upgrade import RULES


def result(**fields):
    usual = {"commit": "c0", "cell": "host", "mode": "host", "benchmark": "b", "metric": "time", "unit": "s"}
    return Result(**{**usual, "value": 1.0, **fields})


def parquet_files(store, table="results"):
    return sorted(store.path.glob(f"warpwatch-v1/{table}/*.parquet"))


def append_as_first_release(store, rows):
    """Store results without the columns that the first release lacked."""
    table = to_arrow(Result, rows, row_ids(rows)).drop_columns(list(RULES[Result]))
    files.write_tables([(files.tables_folder(store.path) / "results", table)])
