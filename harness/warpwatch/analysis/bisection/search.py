"""`find_culprit`: runs the search that suits the metric, and says what its findings mean."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from warpwatch.analysis.bisection.exact import known_values, survey_exact
from warpwatch.analysis.bisection.noisy import survey_noisy
from warpwatch.analysis.bisection.observations import (
    EXPLAINED,
    Jump,
    Measure,
    Nominate,
    Observation,
    Observations,
    Survey,
    log_ratio,
)
from warpwatch.analysis.changes import ratio_of
from warpwatch.records import Outcome

THRESHOLD = 0.01
MOST_MEASUREMENTS = 800
CREEP_SHARE = 0.2  # a change whose largest step is a smaller part of it than this has no culprit
ONLY_COMMIT = "the only commit in the range, confirmed against its parent"


@dataclass(frozen=True)
class Finding:
    """`probability` is that of the commit, or of the candidates together. A pair is two `measurements`."""

    outcome: Outcome
    reason: str
    commit: str = ""
    probability: float | None = None
    candidates: tuple[str, ...] = ()
    ratio: float | None = None
    measurements: int = 0
    out_of_time: bool = False
    ends_ratio: float | None = None


def find_culprit(
    commits: Sequence[str],
    measure: Measure,
    *,
    exact: bool = False,
    threshold: float = THRESHOLD,
    observations: Iterable[Observation] = (),
    out_of_time: Callable[[], bool] = lambda: False,
    most_measurements: int = MOST_MEASUREMENTS,
    prepare: Callable[[Sequence[str]], object] | None = None,
    words: Mapping[float, str] | None = None,
    nominate: Nominate | None = None,
    shown: Callable[[float], str] | None = None,
) -> Finding:
    """The commit at which a metric changed, in either direction. `commits` run from the good one to the bad one.

    `measure(older, newer)` is the only way to the outside. Pass what it returned to an interrupted search as
    `observations`, and the search goes on from there. Ends closer than `threshold`, a fraction, count as unchanged.
    `prepare` is told which commits will probably be wanted next, likeliest first. `words` name the values of a
    metric that is really a state, and `shown` writes the others.
    A noisy search asks `nominate` once, when the ends are known to differ, and
    measures its commits first. The probability of a finding owes nothing to it.
    """
    if len(commits) < 2:
        return Finding("no-change", "the two ends are the same commit")
    if threshold < 0 or not (exact or threshold):
        raise ValueError("a noisy search needs a threshold above zero")

    def count(observed: Observations) -> int:
        if exact:
            return len({number for reading in observed.readings for number in reading[:2]})
        return 2 * len(observed.readings)

    observed = Observations(
        commits, measure, observations, lambda t: count(t) >= most_measurements or out_of_time(), prepare, nominate
    )
    survey = (survey_exact if exact else survey_noisy)(observed, math.log1p(threshold))
    explanation = _Explanation(
        observed, survey, exact, threshold, count(observed), words or {}, shown or "{:.10g}".format
    )
    is_unfinished = not all(jump.settled for jump in survey.jumps)
    return replace(explanation.finding(), out_of_time=is_unfinished, ends_ratio=explanation.ends_ratio())


def good_fails_too(how: str) -> str:
    return f"GOOD fails too ({how}), so the cause is older: start from a commit that passes"


@dataclass(frozen=True)
class _Explanation:
    observed: Observations
    survey: Survey
    exact: bool
    threshold: float
    measurements: int
    words: Mapping[float, str]
    shown: Callable[[float], str]

    def ends_ratio(self) -> float | None:
        last = len(self.observed.commits) - 1
        is_read = any(reading[:2] == (0, last) for reading in self.observed.readings)
        return self._ratio(Jump(0, last, self.survey.size, 1.0)) if is_read else None

    def finding(self) -> Finding:
        observed, survey, last = self.observed, self.survey, len(self.observed.commits) - 1
        whole = Jump(0, last, survey.size, 1.0)
        for end, name in ((0, "good"), (last, "bad")):
            if end in observed.unusable:
                reason = f"the {name} end cannot be measured: {self._name(end)} {observed.unusable[end]}"
                return Finding("ambiguous", reason, candidates=self._within(whole), measurements=self.measurements)
        if not survey.jumps and self.words and known_values(observed).get(0):
            return Finding("ambiguous", good_fails_too(self.words[1.0]), measurements=self.measurements)
        if not survey.jumps and not survey.divided:
            return Finding("no-change", self._sameness(), ratio=self._ratio(whole), measurements=self.measurements)
        if survey.erratic:
            return self._range(whole, "the same commit gives different results from run to run, as a race does", None)

        # Steps against the direction of the whole change are mentioned, never blamed.
        jumps = sorted(survey.jumps, key=lambda jump: (jump.size * survey.size < 0 and survey.divided, -abs(jump.size)))
        settled = [jump for jump in jumps if jump.settled]
        unfinished = next((jump for jump in jumps if not jump.settled), None)
        main = settled[0] if settled else None
        if main and survey.divided and main.size / (survey.size or main.size) < CREEP_SHARE:
            main = None
        if main and survey.divided and survey.size:
            # A step that was undone is larger than the whole, and explains it less well than one that has stayed.
            is_undone = EXPLAINED * main.size / survey.size > 1
            fitting = (jump for jump in settled if EXPLAINED <= jump.size / survey.size <= 1 / EXPLAINED)
            main = next(fitting, main) if is_undone else main
        if main:
            return self._blame(main, [jump for jump in settled if jump is not main], unfinished is not None)
        if unfinished and not survey.divided:
            if not unfinished.probability:
                return self._range(whole, "the budget ended before it was clear whether the ends differ", None)
            return self._range(unfinished, "the budget ended before one commit stood out", unfinished.probability)
        if unfinished:
            return self._range(whole, "the budget ended; the change is more than one step, or a slow creep", None)
        reason = f"a slow creep: the change ({self._size(whole)}) is spread over many commits, and none stands out"
        return self._range(whole, reason, None)

    def _blame(self, main: Jump, others: list[Jump], unfinished: bool) -> Finding:
        notes = []
        if others:
            steps = ", ".join(f"{self._place(jump)} ({self._size(jump)})" for jump in [main, *others])
            notes.append(f"the change is {'two' if len(others) == 1 else len(others) + 1} steps: {steps}")
        whole = Jump(0, len(self.observed.commits) - 1, self.survey.size, 1.0)
        rest = self.survey.size - sum(jump.size for jump in [main, *others])
        share = 1 - rest / self.survey.size if self.survey.size else 1.0
        if self.survey.divided and (unfinished or share < EXPLAINED):
            where = "the budget ended before the rest was found" if unfinished else "the rest is a slow creep"
            named = notes or [f"one step is {self._place(main)} ({self._size(main)})"]
            notes = [*named, f"the ends differ by more ({self._size(whole)}): {where}"]
            if share < EXPLAINED and abs(rest) > 2 * self._spread_of_ends():
                return self._range(whole, "; ".join(notes), None)
        elif (self.survey.divided or self.exact) and EXPLAINED * share > 1:
            notes.append(f"other commits won a part of that back, so the ends differ by less ({self._size(whole)})")
        if main.high - main.low > 1:
            hidden = main.high - main.low - 1
            why = self.observed.unusable.get(main.low + 1, "")
            hiding = f"{hidden} commit{'s' * (hidden > 1)} that cannot be measured hide{'s' * (hidden == 1)} the answer"
            reason = "; ".join([f"{hiding} ({self._name(main.low + 1)} {why})", *notes])
            return self._range(main, reason, main.probability)
        reason = "; ".join(notes) or f"confirmed against its parent ({self._size(main)})"
        candidates = tuple(commit for jump in [main, *others] for commit in self._within(jump))
        culprit = self.observed.commits[main.high]
        return Finding("found", reason, culprit, main.probability, candidates, self._ratio(main), self.measurements)

    def _spread_of_ends(self) -> float:
        """How far the readings of the ends lie apart. A part of their difference that is smaller may be noise."""
        last = len(self.observed.commits) - 1
        sizes = [log_ratio(*reading[2:]) for reading in self.observed.readings if reading[:2] == (0, last)]
        return 0.0 if self.exact or not sizes else max(sizes) - min(sizes)

    def _range(self, jump: Jump, reason: str, probability: float | None) -> Finding:
        return Finding("ambiguous", reason, "", probability, self._within(jump), self._ratio(jump), self.measurements)

    def _sameness(self) -> str:
        if (0, len(self.observed.commits) - 1) in self.observed.identical:
            return "the two ends have identical builds"
        if not self.threshold:
            return "the two ends give the same result"
        return f"the two ends differ by less than {100 * self.threshold:g}%"

    def _ratio(self, jump: Jump) -> float | None:
        if not self.observed.readings:
            return None
        if not self.exact:
            return math.exp(jump.size) if all(min(reading[2:]) > 0 for reading in self.observed.readings) else None
        values = known_values(self.observed)
        return ratio_of(values[jump.high], values[jump.low])

    def _size(self, jump: Jump) -> str:
        if not self.exact:
            return f"{math.expm1(jump.size):+.1%}"
        values = known_values(self.observed)
        return " to ".join(self.words.get(values[end], self.shown(values[end])) for end in (jump.low, jump.high))

    def _within(self, jump: Jump) -> tuple[str, ...]:
        return tuple(self.observed.commits[jump.low + 1 : jump.high + 1])

    def _name(self, number: int) -> str:
        return self.observed.commits[number][:10]

    def _place(self, jump: Jump) -> str:
        last = self._name(jump.high)
        return last if jump.high - jump.low == 1 else f"{self._name(jump.low)}..{last}"
