"""Which of a night's verdicts stand. What looks worse is paired again, and then the second verdict counts."""

from warpwatch.analysis.alarms import is_regression, loss
from warpwatch.analysis.night.state import Draft, listed
from warpwatch.records import Comparison, Purpose, case_of, series_of


def take_first(draft: Draft) -> None:
    _take(draft, "paired")


def suspects(draft: Draft) -> list[Comparison]:
    """The first verdicts that need a second pairing before they raise an alarm."""
    known = set(map(series_of, draft.open_alarms))
    return [
        row
        for row in draft.verdicts.values()
        if row.gates and row.pairs and series_of(row) not in known
        if is_regression(row) or (row.verdict == "unsure" and loss(row) > (row.threshold or 0))
    ]


def take_second(draft: Draft) -> None:
    doubted, cleared = suspects(draft), []
    _take(draft, "confirmed")
    for first in doubted:
        if (second := draft.verdicts[series_of(first)]) is first:
            del draft.verdicts[series_of(first)]  # the second pairing failed, and that is the news
        elif first.verdict == "worse" and second.verdict != "worse":
            cleared.append(case_of(first))
    if cleared:
        draft.say(f"Looked worse, but a second pairing did not confirm it: {listed(cleared)}.")


def _take(draft: Draft, purpose: Purpose) -> None:
    for verdict in (row for row in draft.tonight.verdicts if row.purpose == purpose):
        if (baseline := draft.baselines.get(case_of(verdict))) and baseline.commit == verdict.base:
            draft.verdicts[series_of(verdict)] = verdict
    for row in (row for row in draft.tonight.pairing_results if row.purpose == purpose):
        if row.is_unavailable:
            draft.unmeasured = draft.unmeasured or f"the pairing stopped: {row.reason}"
        elif row.has_failed and row.commit == draft.head:
            draft.results.append(row)
