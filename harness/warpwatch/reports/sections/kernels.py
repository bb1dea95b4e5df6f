"""The kernels of the cases that changed and raised no alarm. An alarm shows its own."""

from warpwatch.records import case_of
from warpwatch.reports.kernels import KernelLines, changed_cases, launched_by, other_binaries
from warpwatch.reports.sections.model import CELL, Column, Section
from warpwatch.reports.summary import Summary

_OTHERS_LISTED = 20


def _kernels(summary: Summary) -> list[KernelLines]:
    alarmed = {(alarm.cell, case_of(alarm)) for alarm in summary.open_alarms}
    cases = [row for row in changed_cases(summary.verdicts) if (row.cell, case_of(row)) not in alarmed]
    groups = [*launched_by(cases, summary.traces), *other_binaries(summary.verdicts, summary.traces, _OTHERS_LISTED)]
    return [group._replace(lines=[line]) for group in groups for line in group.lines]


SECTION = Section(
    name="kernels",
    title="Other kernels",
    lead="These are facts, and neither good nor bad.",
    find=_kernels,
    columns=(
        CELL,
        Column("Launched by", lambda item: item.name, "name"),
        Column("Kernel", lambda item: item.lines[0]),
    ),
    reach="files",
)
