"""Explains each open regression at its culprit, once, by comparing that commit with its parent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from warpwatch.analysis.explanations import explain_by_source
from warpwatch.analysis.night import next_state
from warpwatch.analysis.night.blame import can_measure
from warpwatch.measure.commits import CommitMeasurer
from warpwatch.measure.machine import Row
from warpwatch.measure.night import CellNight
from warpwatch.measure.request import Request
from warpwatch.metrics import TIME, is_launch_cost, is_predicted
from warpwatch.project.edits import edits_between
from warpwatch.records import Alarm, Explanation, case_of
from warpwatch.selection import exact_pattern
from warpwatch.store.tables import Store
from warpwatch.store.writer import RowWriter


def explain_culprits(
    measurer: CommitMeasurer, store: Store, writer: RowWriter, cells: Sequence[CellNight], request: Request
) -> None:
    for one in cells:
        for culprit, alarms in _unexplained(one, store).items():
            for explanation in _explanations(measurer, one, culprit, alarms, request.for_purpose("explain")):
                writer.add(explanation)
            writer.flush()


def _unexplained(one: CellNight, store: Store) -> dict[str, list[Alarm]]:
    """The alarms that can be explained tonight and have not been, by culprit."""
    alarms = [a for a in next_state(one.last, one.tonight).alarms if a.is_open and a.status == "ok" and a.culprit]
    if not alarms:
        return {}
    stored = store.rows(Explanation, cell=one.cell.name, head={alarm.culprit for alarm in alarms}, purpose="explain")
    done = {(row.head, case_of(row)) for row in stored}
    by_culprit, branch = defaultdict(list), one.tonight.branch
    for alarm in alarms:
        has_parent = branch.holds(alarm.culprit) and any(map(branch.holds, branch.parents.get(alarm.culprit, ())))
        if has_parent and (alarm.culprit, case_of(alarm)) not in done and can_measure(alarm, one.tonight):
            by_culprit[alarm.culprit].append(alarm)
    return by_culprit


def _explanations(
    measurer: CommitMeasurer, one: CellNight, culprit: str, alarms: Sequence[Alarm], request: Request
) -> list[Explanation]:
    parent = one.tonight.branch.first_parent(culprit)
    edits = edits_between(measurer.source(parent), measurer.source(culprit))
    request = replace(request, explain=True, edits=edits)
    launched = {case_of(a) for a in alarms if is_launch_cost(a) or (a.mode, a.metric) == ("device", TIME.name)}
    launched |= {case_of(alarm) for alarm in alarms if is_predicted(alarm)}
    kernels = sorted({alarm.case for alarm in alarms if alarm.kind == "binary"})
    requests = [replace(request, bench=exact_pattern(launched))] * bool(launched)
    requests += [replace(request, kernels_to_explain=kernels)] * bool(kernels)
    rows: list[Row] = []
    for asked in requests:
        builds = [measurer.build(one.cell, commit) for commit in (parent, culprit)]
        measurer.executor.measure(builds, asked, rows.append).result()
    found = {case_of(row): row for row in rows if isinstance(row, Explanation)}
    return [
        found.get(case) or explain_by_source(alarm, parent, edits, request.run_columns)
        for case, alarm in {case_of(alarm): alarm for alarm in alarms}.items()
    ]
