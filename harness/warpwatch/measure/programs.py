"""Benchmark programs, whose results are measured, compared and bisected like the cases of a suite."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from warpwatch.builds.steps import Place
from warpwatch.errors import UsageError, suggestion
from warpwatch.formats.importing import read_results
from warpwatch.formats.measurements import failure_status, time_row
from warpwatch.formats.parsing.source import read_source
from warpwatch.formats.printed import read_printed, unit_of_setting
from warpwatch.measure.supervisor import Supervisor
from warpwatch.metrics import TIME, VALUE
from warpwatch.project.commands import parse_command
from warpwatch.project.config import Program
from warpwatch.project.validation import key_path
from warpwatch.records import Result, case_of
from warpwatch.runtime.commands import NOT_FOUND
from warpwatch.runtime.logs import BoundedLog, first_error
from warpwatch.selection import case_matches, may_match_inside
from warpwatch.worker.protocol import HOST_CLOCK, CaseError, CaseInfo, Samples

# Standard output goes to a file, whole and apart from the errors. The build's own programs come first.
_REDIRECTED = 'PATH="$WARPWATCH_BUILD:$WARPWATCH_BUILD/bin:$PATH"; exec "$@" >"$0"'


@dataclass(frozen=True)
class _Run:
    """One execution of one program."""

    rows: dict[tuple[str, str], Result]  # by benchmark and case
    failure: CaseError | None = None


class ProgramSupervisor(Supervisor):
    """A program runs once for all its cases, and again whenever a worker would be started afresh."""

    def __init__(self, bench: str, *arguments: Any) -> None:
        self._runs: dict[str, _Run] = {}
        super().__init__(*arguments)
        self._bench = bench
        self._programs = self._project.settings.programs
        self._has_suite = bool(self._project.modules)
        self._row: Result | None = None
        self._unread: list[float] = []

    def restart(self) -> None:
        """Stops the worker and starts none, since the suite's worker starts when a case first needs it."""
        self.stop()

    def stop(self, grace: float = 2.0) -> None:
        self._runs.clear()
        super().stop(grace)

    def cases(self) -> list[CaseInfo]:
        found = super().cases() if self._has_suite else []
        # A program that cannot hold the wanted cases is not worth running to list its own.
        wanted = [name for name in self._programs if may_match_inside(name, self._bench)]
        for name in wanted or ([] if found else self._programs):
            found += self._cases_of(name)
        return found

    def load(self, info: CaseInfo, seed: int) -> None:
        self._row = None
        if not info.program:
            super().load(info, seed)
            return
        self.before_case(info)
        run = self._run(info.program)
        if run.failure:
            raise run.failure
        row = run.rows.get((info.benchmark, info.case))
        if row is None:
            raise CaseError("skipped", "the program has no such case with this build", absent=True)
        if row.status != "ok" or row.value is None:
            raise CaseError("skipped" if row.status == "ok" else row.status, row.reason, row.detail)
        self._row, self._unread = row, list(row.samples or [row.value])

    def sample(self, rounds: int) -> Samples:
        if self._row is None:
            return super().sample(rounds)
        values, self._unread = self._unread, []
        return Samples(values=[[values]], timer=self._row.timer, by_host_clock=self._row.timer == HOST_CLOCK)

    def take_turn(self, core: int | None) -> Samples:
        return super().take_turn(core) if self._row is None else replace(self.sample(1), is_spent=True)

    def sample_once(self) -> Samples:
        return super().sample_once() if self._row is None else self.sample(1)

    def unload(self) -> None:
        if self._row is None:
            super().unload()

    def _cases_of(self, name: str) -> list[CaseInfo]:
        run, program = self._run(name), self._programs[name]
        version = hashlib.sha256((program.command + program.pattern + program.unit).encode()).hexdigest()[:16]
        whole = CaseInfo(benchmark=name, self_sampled=True, program=name, version=version)
        if run.failure:
            return [replace(whole, broken=True, self_sampled=False)]
        cases = [
            replace(whole, benchmark=benchmark, case=case, **_measure_of(row))
            for (benchmark, case), row in run.rows.items()
            if benchmark != name
        ]
        # Bisecting a program's failure asks for it by its bare name, at commits where it works too.
        matching = [info for info in (whole, *cases) if case_matches(case_of(info), self._bench)]
        return matching if matching == [whole] else cases

    def _run(self, name: str) -> _Run:
        if name not in self._runs:
            try:
                with self._heeding_findings():
                    self._runs[name] = _Run(self._execute(name))
            except CaseError as error:
                self._runs[name] = _Run({}, error)
        return self._runs[name]

    def _execute(self, name: str) -> dict[tuple[str, str], Result]:
        program, build = self._programs[name], self.build
        try:
            unit_of_setting(program.unit)
        except UsageError as error:
            raise UsageError(
                f"{self._project.path}: {key_path('warpwatch', 'programs', name, 'unit')}: {error}"
            ) from None
        printed, written = self._scratch / "standard-output.txt", self._scratch / "output.json"
        written.unlink(missing_ok=True)
        values = Place.inside(build.products.parent).placeholders(self._project, build.cell, build.commit)
        step = parse_command(program.command, {**values, "output": str(written)})
        command = self._supervised("/bin/sh", "-c", _REDIRECTED, str(printed), *step.argv)
        inputs = [self._project.root] if "{conf_dir}" in program.command else []
        command = replace(command, cwd=command.cwd / step.folder, env={**command.env, **step.env})
        started = time.monotonic()
        done = self._runtime.run(replace(command, readable=[*command.readable, *inputs]), program.timeout)
        seconds = time.monotonic() - started
        said = f"{_ends_of(printed)}\n{done.output}".strip()
        if done.stopped_by:
            reason = done.stopped_by.replace("build_timeout", f"programs.{name}.timeout")
            raise CaseError("timeout" if done.timed_out else "crashed", reason, said)
        if done.exit_code == NOT_FOUND and "not found" in done.output:
            made = [path.name for path in build.products.rglob("*") if path.is_file()]
            reason = f"this build has no program {step.argv[0]}.{suggestion(step.argv[0], made)}"
            raise CaseError("crashed", reason, said)
        results = written if "{output}" in program.command else printed
        try:
            rows, unreadable = _read(results, program), ""
        except UsageError as error:
            rows, unreadable = (), str(error).replace(str(results), "its output")
        has_failed = step.exit_codes is not None and done.exit_code not in step.exit_codes
        if (has_failed or not rows) and not any(row.status in ("wrong", "crashed") for row in rows):
            raise _failure(done.exit_code if has_failed else 0, done.output, said, unreadable)
        cases = {(name, ""): time_row("", timer=HOST_CLOCK, benchmark=name, value=seconds)}
        for row in sorted(rows, key=lambda row: (row.status == "ok", row.metric != TIME.name)):
            cases.setdefault((f"{name}.{row.benchmark}", row.case), row)  # the rest follow from the first
        return {key: cases[key] for key in [(name, ""), *((f"{name}.{row.benchmark}", row.case) for row in rows)]}


def _read(path: Path, program: Program) -> Sequence[Result]:
    return (
        read_printed(read_source(path), program.pattern, program.unit) if program.pattern else read_results(path).rows
    )


def _measure_of(row: Result) -> dict[str, Any]:
    metric = row.metric if row.metric == TIME.name else VALUE.name
    return {"metric": metric, "unit": row.unit, "higher_is_better": row.higher_is_better}


def _failure(exit_code: int, errors: str, said: str, unreadable: str) -> CaseError:
    if not exit_code:
        return CaseError("crashed", unreadable or "its output holds no results", said)
    if complaint := next((line for line in said.splitlines() if failure_status(line) == "wrong"), ""):
        return CaseError("wrong", complaint.strip()[:400], said)
    how = f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with status {exit_code}"
    return CaseError("crashed", f"the program {how}: {first_error(errors)}".removesuffix(": "), said)


def _ends_of(path: Path) -> str:
    log = BoundedLog(half=1 << 13)
    if path.exists():
        with path.open("rb") as file:
            while data := file.read(1 << 20):
                log.add(data)
    return log.text()
