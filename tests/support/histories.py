"""Made-up histories, as the store's records."""

import hashlib
from datetime import UTC, datetime, timedelta

import numpy as np

from warpwatch.records import Commit, Result

START = datetime(2025, 1, 1, tzinfo=UTC)


def name(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def chain(count, dates=None):
    days = range(count) if dates is None else dates
    return [
        Commit(commit=name(n), parent=name(n - 1) if n else "", date=START + timedelta(int(day)), subject=f"Change {n}")
        for n, day in enumerate(days)
    ]


def noisy(levels, noise=0.003, seed=0):
    return np.asarray(levels) * np.exp(np.random.default_rng(seed).normal(0, noise, len(levels)))


def results(values, commits=None, **fields):
    """One result for each value. A field given as a list has an item for each."""
    usual = {
        "cell": "cuda/sm_90",
        "mode": "device",
        "device": "H100",
        "benchmark": "Dense",
        "metric": "time",
        "unit": "s",
    }
    return [
        Result(
            commit=commit,
            value=float(value),
            recorded=START + timedelta(n),
            **{key: item[n] if isinstance(item, list) else item for key, item in (usual | fields).items()},
        )
        for n, (value, commit) in enumerate(zip(values, commits or map(name, range(len(values))), strict=True))
    ]
