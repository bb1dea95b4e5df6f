"""After a PTX cell's checks, counts its timed cases, and in a comparison predicts how their times change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from warpwatch.analysis.explanations import cases_to_explain
from warpwatch.analysis.predicted_changes import PredictedSide, explain_prediction, has_a_cause, ratio_of
from warpwatch.analysis.predicting import UncountedError
from warpwatch.measure.digests import own_digest
from warpwatch.measure.explaining.listings import Listings
from warpwatch.measure.findings import CertainFaultError
from warpwatch.measure.pairing.verdicts import Verdicts
from warpwatch.measure.predicting.counting import SEED, Counting
from warpwatch.measure.progress import Estimator, Progress
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows, about_metric
from warpwatch.measure.supervisor import Supervisor
from warpwatch.metrics import PREDICTED_COUNTS, PREDICTED_TIME, Metric
from warpwatch.records import CaseKey, Comparison, Explanation, KernelRun, Result, case_of
from warpwatch.selection import exact_pattern
from warpwatch.worker.protocol import CaseInfo

if TYPE_CHECKING:
    from warpwatch.measure.machine import Machine, Row

_OF_A_NIGHT = ("paired", "confirmed", "accepted")
_MODEL_DIGITS = 10


class Predictor:
    """`sides` make the rows of one build, or of a base and a head. `worker` is the one that checks the head."""

    def __init__(
        self, machine: "Machine", sides: Sequence[Rows], request: Request, worker: Supervisor, progress: Progress
    ) -> None:
        self._machine, self._request, self._worker, self._progress = machine, request, worker, progress
        head = sides[-1].build.cell
        self._names = ("base", "head") if sides[1:] else ("",)
        # The model's times are compared only within one architecture.
        self._sides = [side for side in sides if (side.build.cell.backend, side.build.cell.arch) == ("ptx", head.arch)]
        self._listings = [Listings(side.build, machine.runtime(side.build.cell)) for side in self._sides]
        self._threshold = (percent := worker.project.settings.prediction_threshold) and percent / 100
        self._results: defaultdict[CaseKey, list[Result]] = defaultdict(list)
        self._verdicts: defaultdict[CaseKey, list[Comparison]] = defaultdict(list)
        self._traced: defaultdict[CaseKey, list[KernelRun]] = defaultdict(list)

    def after(self, checks: Iterable["Row"]) -> Iterator["Row"]:
        """Yields the rows of the checks, and then its own. A trace's kernels wait, as a count knows more of them."""
        for row in checks:
            if isinstance(row, KernelRun):
                self._traced[case_of(row)].append(row)
                continue
            if isinstance(row, Result):
                self._results[case_of(row)].append(row)
            elif isinstance(row, Comparison):
                self._verdicts[case_of(row)].append(row)
            yield row
        if self._threshold or self._request.purpose not in _OF_A_NIGHT:
            yield from self._predictions()
        yield from (run for runs in self._traced.values() for run in runs)

    def _predictions(self) -> Iterator["Row"]:
        request, suite = self._request, self._worker.found
        cases = [info for info in suite if info.countable and self._is_wanted(self._sides[-1], info)]
        narrowed = replace(request, bench=exact_pattern(map(case_of, cases)))
        advance = Estimator(self._progress, self._sides[-1].build.cell.name, "cases counted")
        with ExitStack() as stack:
            countings = []
            for side in self._sides:
                start = partial(self._machine.worker, side.build, narrowed, None)
                countings.append(stack.enter_context(Counting(self._worker.project, side.build, suite, request, start)))
            for done, info in enumerate(cases):
                advance(done, len(cases))
                if not self._has_nothing_to_tell(info, countings):
                    yield from self._of_case(info, countings)

    def _is_wanted(self, side: Rows, info: CaseInfo) -> bool:
        """Whether the case was chosen, and is not known to fail with that build, which has code for a GPU."""
        own, binaries = self._own(side, info), side.build.binaries
        is_out = any(row.status not in ("ok", "skipped") or row.absent or row.out_of_time for row in own)
        return bool(own and not is_out and binaries and binaries.device_hash)

    def _has_nothing_to_tell(self, info: CaseInfo, countings: Sequence[Counting]) -> bool:
        """A plain comparison does not count a library that the change has not reached."""
        request = self._request
        if request.explain or request.purpose or not request.skip_unchanged or not countings[1:]:
            return False
        return self._is_wanted(self._sides[0], info) and countings[0].key(info) == countings[1].key(info)

    def _of_case(self, info: CaseInfo, countings: Sequence[Counting]) -> Iterator["Row"]:
        predicted, results = [], []
        for side, name, counting in zip(self._sides, self._names[-len(countings) :], countings, strict=True):
            if not self._is_wanted(side, info):
                continue  # the verdict on the check says why the base is missing
            try:
                one = self._predicted(side, name, info, counting)
            except CertainFaultError as fault:
                yield replace(side.failed(info, fault), seed=SEED)
                one = PredictedSide(why_not=fault.reason)
            predicted.append(one)
            results.append({row.metric: row for row in self._results_of(side, info, one)})
            yield from results[-1].values()
            yield from one.kernels
            if one.kernels:
                self._traced[case_of(info)] = [run for run in self._traced[case_of(info)] if run.side != name]
        if predicted[1:]:
            yield from self._judged(*results)
            yield self._explained(info, *predicted)

    def _predicted(self, side: Rows, name: str, info: CaseInfo, counting: Counting) -> PredictedSide:
        is_checked = any(row.status == "ok" for row in self._own(side, info))
        known = PredictedSide(is_checked=is_checked)
        others = (row for case, rows in self._results.items() if case.benchmark == info.benchmark for row in rows)
        if not is_checked and any(row.status == "wrong" and side.is_own(row) for row in others):
            return replace(known, why_not="it is not checked, and another case of its benchmark is wrong")
        try:
            prediction = counting.prediction(info)
        except UncountedError as error:
            return replace(known, why_not=str(error))
        about = side.about_kernels(info, name)
        kernels = [replace(run, **about, seconds=None) for run in prediction.side.kernels]
        return replace(known, prediction=prediction, kernels=kernels)

    def _results_of(self, side: Rows, info: CaseInfo, predicted: PredictedSide) -> Iterator[Result]:
        # With the model in its version, a history blames no commit for a change of ours.
        version = f"{info.version}+{own_digest()[:_MODEL_DIGITS]}"

        def row(metric: Metric, **fields: object) -> Result:
            return side.of_case(info, **about_metric(metric.name), **fields, seed=SEED, benchmark_version=version)

        if (prediction := predicted.prediction) is None:
            yield row(PREDICTED_TIME, status="skipped", reason=predicted.why_not)
            return
        sample = f"from {prediction.blocks_run:,} of {prediction.blocks:,} blocks"
        may_gate = bool(self._threshold) and not prediction.doubt
        yield row(PREDICTED_TIME, value=prediction.seconds, reason=prediction.doubt, detail=sample, may_gate=may_gate)
        counts = {str(name): float(round(count)) for name, count in prediction.counts.items()}
        yield from (row(metric, value=counts.get(name, 0.0)) for name, metric in PREDICTED_COUNTS.items())

    def _judged(self, base: dict[str, Result], head: dict[str, Result]) -> Iterator[Comparison]:
        """A prediction is no verdict, unless the project asks for one, or a bisection does."""
        verdicts = Verdicts(self._sides[0], self._sides[1], self._request, ())
        for metric in (metric for metric in head if metric in base):
            old, new = base[metric], head[metric]
            gates, is_followed = old.may_gate and new.may_gate, metric == self._request.followed
            if old.value is not None and new.value is not None and (gates or is_followed):
                yield verdicts.of_predictions(old, new, None if is_followed else self._threshold)

    def _explained(self, info: CaseInfo, base: PredictedSide, head: PredictedSide) -> Explanation:
        request, sides = self._request, [base, head]
        if request.explain and has_a_cause(ratio_of(base, head)):
            for index, (side, listings) in enumerate(zip(sides, self._listings, strict=True)):
                code, notes = listings.of_images(side.prediction.images if side.prediction else {})
                sides[index] = replace(side, listings=code, notes=notes)
        for index, name in enumerate(self._names):
            traced = [run for run in self._traced[case_of(info)] if run.side == name]
            sides[index] = replace(sides[index], kernels=sides[index].kernels or traced)
        old, new = (side.build for side in self._sides)
        about = {"base": old.commit, "head": new.commit, "dirty": new.dirty, "cell": new.cell.name, "mode": "emulated"}
        about |= {**case_of(info)._asdict(), **request.run_columns, "model": own_digest()[:_MODEL_DIGITS]}
        checks = next(iter(cases_to_explain(self._verdicts[case_of(info)])), None) if request.explain else None
        return explain_prediction(sides[0], sides[1], checks, request.edits, about)

    def _own(self, side: Rows, info: CaseInfo) -> list[Result]:
        return [row for row in self._results.get(case_of(info), ()) if side.is_own(row)]
