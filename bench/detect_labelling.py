"""Turns a folder of asv results into labelled series: stretches of real noise, with steps multiplied in."""

import itertools
import json
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PERCENTS = (0, 0, 2, 5, 10, 25)  # dealt out in turn, so that a third of the stretches stay as they are
EDGE = 10  # points between a step and either end
APART = 15  # points between two steps
STRIDE = 5  # points between the starts that are tried for a stretch


@dataclass(frozen=True)
class Stretch:
    machine: str
    environment: str
    benchmark: str
    case: str
    commits: tuple[tuple[int, str], ...]  # the date in milliseconds, and the hash
    values: np.ndarray
    positions: tuple[int, ...] = ()
    percents: tuple[int, ...] = ()


def timings(file):
    """Each time in a result file of format 1 or 2. Warpwatch's reader checks far more, and would take many minutes."""
    for name, entry in file["results"].items():
        if not name.rpartition(".")[2].startswith("time_"):
            continue
        if "result_columns" in file:
            entry = dict(zip(file["result_columns"], entry, strict=False))
        result, grid = (entry.get("result"), entry.get("params")) if isinstance(entry, dict) else (entry, None)
        values = result if isinstance(result, list) else [result]
        for case, value in zip(itertools.product(*grid or ()), values, strict=False):
            if value is not None and 0 < value < np.inf:
                yield name, ", ".join(case), value


def whole_series(folder):
    points = defaultdict(dict)
    for path in sorted(folder.glob("*/*-*.json")):
        try:
            file = json.loads(path.read_text())
        except ValueError:
            print(f"{path} is not JSON, and is left out.")
            continue
        commit, environment = (int(file["date"]), file["commit_hash"]), path.stem.partition("-")[2]
        for benchmark, case, value in timings(file):
            points[path.parent.name, environment, benchmark, case][commit] = value
    for names, values in sorted(points.items()):
        commits = tuple(sorted(values))
        yield Stretch(*names, commits, np.array([values[commit] for commit in commits]))


def calm_starts(values, length):
    """Where the stretches with no evident step begin. No detector has a say in this."""
    windows = sliding_window_view(np.log(values), length)[::STRIDE]
    jumps = np.diff(windows)
    noise = 1.4826 * np.median(np.abs(jumps - np.median(jumps, axis=1, keepdims=True)), axis=1) / 2**0.5
    running = sliding_window_view(np.median(sliding_window_view(np.log(values), 11), axis=1), length - 10)[::STRIDE]
    wander = np.abs(running - np.median(windows, axis=1, keepdims=True)).max(axis=1)
    distinct = 1 + np.count_nonzero(np.diff(np.sort(windows)), axis=1)
    chosen = np.flatnonzero((noise >= 1e-4) & (noise <= 0.15) & (distinct >= 0.8 * length) & (wander <= 2 * noise))
    for split in range(EDGE, length - EDGE + 1):
        if len(chosen):
            gaps = np.median(windows[chosen, :split], axis=1) - np.median(windows[chosen, split:], axis=1)
            chosen = chosen[np.abs(gaps) <= 1.25 * noise[chosen]]
    free = 0
    for start in (chosen * STRIDE).tolist():
        if start >= free:
            free = start + length
            yield start


def calm_stretches(folder, length):
    return [
        replace(series, commits=series.commits[start : start + length], values=series.values[start : start + length])
        for series in whole_series(folder)
        if len(series.values) >= length
        for start in calm_starts(series.values, length)
    ]


def with_steps(stretch, percent, rng):
    values, places = stretch.values.copy(), np.arange(EDGE, len(stretch.values) - EDGE + 1)
    steps = {}
    for _ in range(0 if not percent else 2 if rng.random() < 0.25 else 1):
        position = int(rng.choice(places))
        places = places[np.abs(places - position) >= APART]
        steps[position] = percent if rng.random() < 0.75 else -percent
        values[position:] *= 1 + steps[position] / 100
    return replace(stretch, values=values, positions=tuple(steps), percents=tuple(steps.values()))


def labelled(stretches, most, seed):
    """Draws at most so many of the stretches, so that no one project outweighs the rest, and gives them steps."""
    rng = np.random.default_rng(seed)
    drawn = rng.permutation(len(stretches))[:most]
    return [with_steps(stretches[at], percent, rng) for at, percent in zip(drawn, itertools.cycle(PERCENTS))]
