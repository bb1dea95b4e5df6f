"""`warpwatch compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from warpwatch.cli.options import (
    ShardOption,
    StrictOption,
    TimeLimitOption,
    note_empty_shard,
    part_of_the_suite,
    with_option_group,
)
from warpwatch.cli.output import console, note, print_json
from warpwatch.cli.session import Session

if TYPE_CHECKING:
    from warpwatch.jobs.compare import CompareOutcome
    from warpwatch.records import Comparison

BaseArgument = Annotated[str, Argument(metavar="BASE", help="The revision to compare against.")]
HeadArgument = Annotated[str | None, Argument(metavar="[HEAD]", help="Default: the working tree.", show_default=False)]


@dataclass
class _Own:
    threshold: Annotated[
        float | None,
        Option(metavar="PERCENT", help="The smallest change that counts. Default: 1 on a device, 5 on the host."),
    ] = None
    base_cell: Annotated[str | None, Option(metavar="CELL", help="Build BASE in this cell, to judge a toolchain.")] = (
        None
    )
    skip_identical: Annotated[
        bool, Option("--skip-identical", help="Do not run benchmarks whose two builds hold the same code.")
    ] = False
    time_all: Annotated[
        bool, Option("--time-all", help="Run and time every case, even one that the change cannot have reached.")
    ] = False
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Also write Markdown there.")] = None
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML there.")] = None
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report there.")] = None
    strict: StrictOption = False
    time_limit: TimeLimitOption = ""
    shard: ShardOption = ""


@dataclass
class Comparing(Session, _Own):
    """The options that `compare` and `explain` share."""

    def compare(self, base: str, head: str | None, *, explain: bool = False) -> "CompareOutcome":
        from warpwatch.jobs import compare as job

        skipping = {"skip_identical": self.skip_identical, "skip_unchanged": not self.time_all}
        part = part_of_the_suite(self.time_limit, self.shard)
        request = self.request(self.threshold, **skipping, **part, may_reuse_seed=self.seed is None, explain=explain)
        self._project, self._store = self.open()
        with self.executor(self._project) as executor:
            return job.compare(executor, self._store, base, head, self.cell, request, self.base_cell, _tell)

    def finish(self, outcome: "CompareOutcome", status: int) -> Exit:
        """Gives the caveat, writes the files that were asked for, and holds the status to --strict."""
        from warpwatch.analysis.status import strict_status

        if outcome.caveat:
            note(f"Warning: {outcome.caveat}")
        note_empty_shard(self.shard, outcome.coverage)
        if outcome.coverage.unsure and not (status or self.strict):
            note("`unsure` passes, unless you give --strict. A quieter machine or a larger --threshold may decide it.")
        if self.markdown or self.junit or self.html:
            from warpwatch.jobs.report import Format, write_comparison

            paths: dict[Format, Path | None] = {"markdown": self.markdown, "junit": self.junit, "html": self.html}
            write_comparison(self._store, self._project.file, outcome, paths)
        doubt = outcome.caveat if outcome.doubted else ""
        return Exit(strict_status(status, outcome.coverage, doubt) if self.strict else status)


def _tell(row: "Comparison") -> None:
    from warpwatch.reports.terminal.compare import early_line

    if line := early_line(row):
        note(line)


def as_document(outcome: "CompareOutcome") -> dict[str, Any]:
    from warpwatch.reports.explanations import as_document as explained

    rows = {"verdicts": outcome.verdicts, "results": outcome.head_results, "kernels": outcome.kernels}
    rest = {"unmeasured": outcome.unmeasured, "coverage": outcome.coverage, "caveat": outcome.caveat}
    predictions = [explained(one) for one in outcome.explanations if one.model]
    predicted = {"predictions": predictions, "predicted_results": outcome.predicted_results}
    return {"base": outcome.base, "head": outcome.head, **rows, **rest, **predicted}


def title_of(outcome: "CompareOutcome") -> str:
    return f"{'Uncommitted work' if outcome.dirty else outcome.head[:10]} against {outcome.base[:10]}"


@with_option_group
def compare(session: Comparing, base: BaseArgument, head: HeadArgument = None) -> None:
    """Paired verdicts between two revisions.

    Example: warpwatch compare main --threshold 2
    """
    from warpwatch.reports.terminal.compare import print_comparison

    outcome = session.compare(base, head)
    if session.as_json:
        print_json(as_document(outcome))
    else:
        print_comparison(console(), title_of(outcome), outcome)
    raise session.finish(outcome, outcome.exit_status)
