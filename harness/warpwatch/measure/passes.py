"""Remembers, beside a build in the cache, the checks that its library's cases have passed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from warpwatch.binaries.fingerprint import digest
from warpwatch.builds.inventory import read_checked, write_checked
from warpwatch.measure.digests import digest_of, digest_of_data, own_digest
from warpwatch.measure.request import Request
from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.metrics import metric_named
from warpwatch.records import Result
from warpwatch.worker.protocol import CaseInfo, Trace


@dataclass(frozen=True)
class Pass:
    seed: int
    readings: Mapping[str, float]
    trace: Trace

    @classmethod
    def of(cls, info: CaseInfo, rows: Rows, results: Sequence[Result]) -> "Pass | None":
        """None unless all the results that the case has with that build are good."""
        own, trace = [row for row in results if rows.is_own(row)], rows.traces.get(info.name)
        if not info.library or trace is None or not own or any(row.status != "ok" and not row.rival for row in own):
            return None
        checked = (row for row in own if row.metric not in trace.costs and _is_a_reading(row))
        return cls(own[0].seed or 0, {row.metric: row.value or 0.0 for row in checked}, trace)

    def rows(self, rows: Rows, info: CaseInfo) -> list[Result]:
        again = (*rows.checked(info, self.readings), *rows.traced(info, self.trace))
        return [replace(row, seed=self.seed, recalled=True) for row in again]


class Passes:
    """They hold for one suite with its data, one GPU and driver, and one release of the checks."""

    def __init__(self, worker: Supervisor) -> None:
        gpu, build = worker.gpu, worker.build
        # One build may serve several commits, and its surroundings hold the commit if the suite asks for it.
        variables = sorted(item for item in build.variables.items() if item[0] != "ASV_COMMIT")
        about = (worker.settings, gpu and (gpu.model, gpu.driver), build.surroundings, variables)
        key = digest([*about, digest_of(worker.suite), digest_of_data(worker.project), own_digest()])
        self._path = build.products.parent / "caches" / "passes" / f"{key}.json"
        self.references = self._path.with_suffix("")
        kept = (read_checked(self._path) or {}).get("cases", {})
        self.known = {
            name: Pass(**{**fields, "trace": Trace.from_fields(fields["trace"])}) for name, fields in kept.items()
        }
        self._stored = dict(self.known)

    def seeded(self, request: Request) -> Request:
        """The request with the inputs of most of the passes, whose answers are known, if it allows that."""
        seeds = Counter(each.seed for each in self.known.values()).most_common(1)
        return replace(request, seed=seeds[0][0]) if seeds and request.may_reuse_seed else request

    def learn(self, info: CaseInfo, rows: Rows, results: Sequence[Result]) -> None:
        """A failure ends what was known."""
        if passed := Pass.of(info, rows, results):
            self.known[info.name] = passed
        elif any(map(rows.is_own, results)):
            self.known.pop(info.name, None)

    def save(self) -> None:
        if self.known != self._stored:
            with suppress(OSError):  # it only saves time
                self._path.parent.mkdir(parents=True, exist_ok=True)
                write_checked(self._path, {"cases": {name: asdict(each) for name, each in self.known.items()}})


def _is_a_reading(row: Result) -> bool:
    metric = metric_named(row.metric)
    return metric.origin == "launch" and metric.noise != "noisy"
