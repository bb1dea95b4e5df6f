"""A summary as plain lines, for the terminal and for a webhook."""

from collections.abc import Iterator

from warpwatch.reports import words
from warpwatch.reports.summary import Incident, Summary

_ALARMS_LISTED = 8


def summary_lines(summary: Summary) -> Iterator[str]:
    yield f"{summary.project} {summary.subtitle}: {summary.headline}. {summary.tally}".strip()
    for claim, cells in summary.cells_by_claim.items():
        yield f"{claim}: {', '.join(cells)}"
    for cell, reason in summary.unmeasured.items():
        yield f"NOT MEASURED {cell}: {reason}"
    for incident in summary.incidents:
        yield ""
        yield from _incident_lines(summary, incident)
    closed = [f"{a.state}: {a.cell} {words.subject(a)}. {a.note}".rstrip() for a in summary.closed_alarms]
    if len(closed) > _ALARMS_LISTED:
        closed[_ALARMS_LISTED:] = [f"and {len(closed) - _ALARMS_LISTED} more closed"]
    if rest := [*closed, *(f"{', '.join(cells)}: {text}" for cells, text in summary.notes)]:
        yield ""
        yield from rest


def _incident_lines(summary: Summary, incident: Incident) -> Iterator[str]:
    yield f"{'NEW' if incident.is_new else 'KNOWN'} {incident.title}, {incident.extent}"
    if culprit := incident.culprit:
        yield f"  Commit {culprit.commit[:10]} {culprit.subject} ({culprit.author})"
    elif incident.why_no_culprit:
        yield f"  {incident.why_no_culprit}"
    for alarm in incident.alarms[:_ALARMS_LISTED]:
        detail = alarm.reason.partition("\n")[0] if alarm.status != "ok" else words.interval(alarm)
        parts = (alarm.cell, words.subject(alarm), words.what_happened(alarm), detail and f"({detail})", alarm.note)
        yield "  " + "  ".join(filter(None, parts))
    if len(incident.alarms) > _ALARMS_LISTED:
        yield f"  and {len(incident.alarms) - _ALARMS_LISTED} more"
    yield f"  To reproduce: {summary.command(incident.alarms[0])}"
    if regressions := [alarm for alarm in incident.alarms if alarm.status == "ok"]:
        yield f"  To accept: {words.acceptance_command(regressions)}"
