"""The steps of a store's series with their causes, and whose a step is that all of a machine's benchmarks took."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from warpwatch.analysis.causes import Cause, hardware, has_new_code, likely_cause
from warpwatch.analysis.changes import ChangePoint, Detection, detect_changes
from warpwatch.analysis.machines import Sharing, Track, TrackChanges, detect_together
from warpwatch.analysis.pairings import Pairings
from warpwatch.analysis.series import Series
from warpwatch.metrics import TIME, is_predicted, metric_named
from warpwatch.project.regression_rules import RegressionRules
from warpwatch.records import SeriesKey, series_of

_Found = tuple[Series, TrackChanges]


@dataclass(frozen=True)
class Explained:
    point: ChangePoint
    lasting: bool  # or else a suspect
    cause: Cause
    evidence: str
    together: int = 0
    presumed: bool = False

    @property
    def is_machines(self) -> bool:
        return self.cause == "device" and self.together > 0


def explained_series(
    every_series: Sequence[Series], line: Sequence[str], rules: RegressionRules, verdicts: pd.DataFrame | None
) -> Iterator[tuple[Series, list[Explained]]]:
    """Each series with its changes, oldest first, and then its suspects."""
    found = list(zip(every_series, _detected(every_series, rules), strict=True))
    witnesses = _Witnesses(found, Pairings(verdicts, line))
    for series, result in found:
        steps = []
        for index, point in enumerate([*result.found.changes, *result.found.suspects]):
            step = Explained(point, index < len(result.found.changes), *likely_cause(series, point))
            if sharing := result.shared.get(point.position):
                step = witnesses.judged(series, replace(step, together=sharing.joint.moved), sharing)
            steps.append(step)
        yield series, steps


def _detected(every_series: Sequence[Series], rules: RegressionRules) -> list[TrackChanges]:
    """Only times are taken together: when every benchmark needs more memory, the machine is not the reason."""
    results: dict[int, TrackChanges] = {}
    machines: dict[tuple[str, ...], dict[int, Track]] = defaultdict(dict)
    for index, series in enumerate(every_series):
        metric, least = metric_named(series.metric), rules.least_step(series_of(series))
        if metric is TIME:
            machines[_machine(series)][index] = Track(series.benchmark, series.places, series.values, least)
        elif is_predicted(series):
            results[index] = TrackChanges(_large_steps(series, least))
        else:
            results[index] = TrackChanges(
                detect_changes(series.values, least_step=least, exact=metric.noise == "exact")
            )
    for tracks in machines.values():
        results |= zip(tracks, detect_together(list(tracks.values())), strict=True)
    return [results[index] for index in range(len(every_series))]


def _large_steps(series: Series, least: float) -> Detection:
    """A prediction has no noise, but nearly every edit of a kernel moves it a little."""
    steps = detect_changes(series.values, exact=True).changes
    return Detection(tuple(step for step in steps if step.ratio is None or abs(step.ratio - 1) >= least))


def _machine(series: Series) -> tuple[str, ...]:
    return series.cell, series.device, series.timer, series.mode


class _Witnesses:
    """What the rest of the store says of each joint step. A step is known by its place and by whether it rose."""

    def __init__(self, found: Sequence[_Found], pairings: Pairings) -> None:
        self._hardware: dict[tuple[int, bool], set[tuple[str, str]]] = defaultdict(set)
        self._confirmed: dict[tuple[int, bool], set[tuple[str, ...]]] = defaultdict(set)
        self._refuted: set[tuple[SeriesKey, int]] = set()
        for series, result in found:
            for index, point in enumerate(result.found.changes):
                if sharing := result.shared.get(point.position):
                    key = sharing.joint.place, sharing.joint.size > 0
                    self._hardware[key].add(hardware(series, point))
                    if borne_out := pairings.bear_out(series, result.found.changes, index):
                        self._confirmed[key].add(_machine(series))
                    elif borne_out is False:
                        self._refuted.add((series_of(series), point.position))

    def judged(self, series: Series, step: Explained, sharing: Sharing) -> Explained:
        """A joint step is the machine's only if a pairing says so, or it is small and nothing speaks for a commit."""
        if step.cause != "code":
            return step
        point, joint = step.point, sharing.joint
        good, bad = series.places[point.earliest - 1], series.places[point.latest]
        keys = [(place, joint.size > 0) for place in range(good + 1, bad + 1)]
        here = hardware(series, point)
        moved = f"{joint.moved} of the machine's {joint.benchmarks} benchmarks moved together"
        if (series_of(series), point.position) in self._refuted:
            return replace(step, cause="device", evidence=f"{moved}, and a pairing finds no such change")
        if any(_machine(series) in self._confirmed.get(key, ()) for key in keys):
            return replace(step, evidence=f"{moved}, and a pairing confirms it")
        if any(other != here for key in keys for other in self._hardware.get(key, ())):
            return replace(step, evidence=f"{moved}, and so did another machine's")
        if has_new_code(series, point):
            return replace(step, evidence=f"{moved}, and the machine code changed there")
        if not sharing.small:
            return replace(step, evidence=f"{moved}, too far to put it down to the machine unchecked")
        return replace(step, cause="device", evidence=moved, presumed=True)
