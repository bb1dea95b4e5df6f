"""Rows for the store's tests."""

from warpwatch.records import Result


def result(**fields):
    usual = {"commit": "c0", "cell": "host", "mode": "host", "benchmark": "b", "metric": "time", "unit": "s"}
    return Result(**{**usual, "value": 1.0, **fields})


def parquet_files(store, table="results"):
    return sorted(store.path.glob(f"warpwatch-v1/{table}/*.parquet"))
