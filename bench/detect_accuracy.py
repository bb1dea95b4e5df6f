"""F1 and false alarms of our detector and of asv's `detect_steps`, on labelled histories and on made-up nuisances.

    python bench/detect_accuracy.py HISTORIES

HISTORIES holds injected.csv and injected.json, h100.csv and h100.json, labelled.csv and labels.json.
"""

import argparse
import json
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from asv.step_detect import detect_steps

from warpwatch.analysis.changes import detect_changes

MARGIN = 5  # points between a detection and the label that it hits
FAMILIES = {
    "injected": ("injected", "injected", ""),
    "h100": ("h100", "h100", ""),
    "rtt": ("labelled", "labels", "rtt/"),
}
DETECTORS = {
    "warpwatch": lambda values: [change.position for change in detect_changes(values).changes],
    "asv": lambda values: [segment[0] for segment in detect_steps(values.tolist())[1:]],
}


def labelled_series(folder, table, labels, prefix):
    values = {name: rows.to_numpy() for name, rows in pd.read_csv(folder / f"{table}.csv").groupby("series")["value"]}
    for name, entry in json.loads((folder / f"{labels}.json").read_text()).items():
        if name.startswith(prefix):
            yield values[name], entry.get("positions", next(iter(entry.values()))), entry.get("percent")


def with_fresh_steps(series, seed):
    """The same noise, with the same steps moved to new places."""
    rng = np.random.default_rng(seed)
    for values, positions, percents in series * 5:
        places = np.arange(10, len(values) - 10)
        moved, fresh = values.copy(), []
        for position, percent in zip(positions, percents, strict=True):
            fresh.append(int(rng.choice(places)))
            places = places[np.abs(places - fresh[-1]) >= 15]
            moved[position:] /= 1 + percent / 100
            moved[fresh[-1] :] *= 1 + percent / 100
        yield moved, fresh, percents


@dataclass(frozen=True)
class Tally:
    hits: int = 0
    claims: int = 0
    labels: int = 0
    alarms: int = 0  # claims in series with no label
    quiet_points: int = 0

    def __add__(self, other):
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __str__(self):
        if not self.labels or not self.quiet_points:
            return "too few"
        return f"{2 * self.hits / (self.claims + self.labels):.3f} ({1000 * self.alarms / self.quiet_points:.2f})"


def tally(found, positions, length):
    unclaimed, labels = sorted(found), sorted(set(positions))
    for position in labels:
        if near := [claim for claim in unclaimed if abs(claim - position) <= MARGIN]:
            unclaimed.remove(near[0])
    return Tally(len(found) - len(unclaimed), len(found), len(labels), *(() if labels else (len(found), length)))


def scores(detector, series):
    return str(sum((tally(detector(values), positions, len(values)) for values, positions, _ in series), Tally()))


def nuisances(rng, count=200):
    bell = rng.normal(0, 1, count)
    return {
        "2% noise": np.exp(0.02 * bell),
        "a tenth 1.5 times slow": np.exp(0.02 * bell) * np.where(rng.random(count) < 0.1, 1.5, 1),
        "10% drift, 1% noise": np.exp(0.01 * bell) * np.linspace(1, 1.1, count),
        "3% drift, 1% noise": np.exp(0.01 * bell) * np.linspace(1, 1.03, count),
        "10% flicker, runs of 4": np.exp(0.005 * bell) * (1 + 0.1 * (np.cumsum(rng.random(count) < 0.25) % 2)),
        "timer with a 5% tick": np.round(20.4 * np.exp(0.015 * bell)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("histories", type=Path)
    folder = parser.parse_args().histories
    print(f"{'F1 (false alarms per 1,000)':30}{'warpwatch':16}asv")
    for family, files in FAMILIES.items():
        series = list(labelled_series(folder, *files))
        sets = {family: series}
        if series[0][2] is not None:
            sets[f"{family}, steps moved"] = list(with_fresh_steps(series, seed=2025))
        for title, chosen in sets.items():
            print(f"{title:30}" + "".join(f"{scores(detector, chosen):16}" for detector in DETECTORS.values()))

    print("\nFalse alarms per 1,000 points")
    trials = pd.DataFrame([nuisances(np.random.default_rng(seed)) for seed in range(50)])
    for title, series in trials.items():
        rates = (
            1000 * sum(len(detector(v)) for v in series) / sum(map(len, series)) for detector in DETECTORS.values()
        )
        print(f"{title:30}" + "".join(f"{rate:<16.1f}" for rate in rates))

    jumps = np.exp(np.random.default_rng(0).normal(0, 0.02, (1000, 51))) * np.repeat([1, 1.15], [50, 1])
    ours = np.mean([[point.position for point in detect_changes(values).suspects] == [50] for values in jumps])
    theirs = np.mean([50 in DETECTORS["asv"](values) for values in jumps])
    print(f"\nA 15% step under 2% noise, flagged at its first point: warpwatch {ours:.1%}, asv {theirs:.1%}")


if __name__ == "__main__":
    main()
