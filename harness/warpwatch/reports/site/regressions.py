"""The data of the site's regressions page and its feed, from the changes that `warpwatch regressions` lists."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from asv.feed import FeedEntry, write_atom
from asv.graph import Graph

from warpwatch.analysis.history import Change
from warpwatch.metrics import VALUE, is_predicted, why_no_gate
from warpwatch.reports import words
from warpwatch.reports.site.cases import Place, SiteCases
from warpwatch.reports.site.graphs import read_index
from warpwatch.reports.summary import Summary
from warpwatch.text import printable

if TYPE_CHECKING:
    from warpwatch.jobs.regressions import Regressions

_INCIDENTS_LISTED = 10


def write_regressions(
    found: "Regressions", undirected: Collection[str], summary: Summary, cases: SiteCases, site: Path
) -> None:
    """`undirected` names the benchmarks for which lower is only assumed to be better. `summary` is the report's."""
    index = read_index(site)
    worse = [c for c in found.changes if words.direction(c) == "worse" and c.state in ("open", "suspect", "accepted")]
    worse = [change for change in worse if not is_predicted(change)]
    rows = [_row(change, found.subjects.get(change.commit, ""), cases.place_of(change), index) for change in worse]
    for row in rows:
        if row["state"] == "open" and row["metric"] == VALUE.name and row["benchmark"] in undirected:
            row["state"] = "unknown"
    remarks: dict[str, Any] = {"undirected": sorted(undirected), "left_out": found.left_out}
    remarks["alarms"] = _alarms(summary)
    document = {
        "regressions": list(_as_asv_lists_them(worse, cases, index)),
        "warpwatch": {"changes": rows, **remarks},
    }
    (site / "regressions.json").write_text(json.dumps(document), encoding="utf-8")
    dates = {commit: index["revision_to_date"][revision] for revision, commit in index["revision_to_hash"].items()}
    entries = [_feed_entry(change, dates.get(change.commit, 0)) for change in worse if change.gates]
    entries.sort(key=lambda entry: entry.updated, reverse=True)
    project = printable(index["project"])
    title = f"{project} performance regressions"
    write_atom(str(site / "regressions.xml"), entries, author="Warpwatch", title=title, address=f"{project}.asv")


def _alarms(summary: Summary) -> dict[str, Any] | None:
    """The report's open alarms, by commit."""
    incidents = [
        {
            "title": f"{one.title} {one.extent}",
            "blame": f"{one.culprit.commit[:10]} {one.culprit.subject}" if one.culprit else one.why_no_culprit,
            "names": words.address(one.alarms[0]),
        }
        for one in summary.incidents[:_INCIDENTS_LISTED]
    ]
    return {"headline": summary.headline, "incidents": incidents} if incidents else None


def _row(change: Change, subject: str, place: Place | None, index: dict[str, Any]) -> dict[str, Any]:
    named = ("benchmark", "case", "metric", "cell", "device", "commit", "good", "bad", "commits", "ratio", "reason")
    return {
        **{name: getattr(change, name) for name in named},
        "state": "note" if change.state == "open" and not change.gates else change.state,
        "name": words.subject(change),
        "subject": subject,
        "levels": words.levels(change),
        "size": words.size(change),
        "graph": place and {"name": place.benchmark.name, "index": place.index, "axes": _all_axes(place, index)},
    }


def _as_asv_lists_them(changes: Sequence[Change], cases: SiteCases, index: dict[str, Any]) -> Iterator[list[Any]]:
    """Gives the open and the suspected regressions in asv's form, for the programs that read its file."""
    revisions = {commit: int(revision) for revision, commit in index["revision_to_hash"].items()}
    lines = defaultdict(list)
    for change in changes:
        is_listed = change.gates or (change.state == "suspect" and not why_no_gate(change, lasting_ratio=change.ratio))
        if is_listed and {change.good, change.bad} <= revisions.keys() and (place := cases.place_of(change)):
            lines[place.benchmark.name, place.index, *place.axes.values()].append((place, change))
    for steps in lines.values():
        steps.sort(key=lambda step: revisions[step[1].bad])
        place = steps[0][0]
        benchmark, axes = place.benchmark, _all_axes(place, index)
        jumps = [
            [revisions[c.good] if c.commits > 1 else None, revisions[c.bad], *_drawn_levels(c, place)] for _, c in steps
        ]
        yield [
            benchmark.case_names[benchmark.cases[place.index]],
            f"{Graph.get_file_path(axes, benchmark.name)}.json",
            {axis: value for axis, value in axes.items() if len(index["params"][axis]) > 1},
            place.index if benchmark.axes else None,
            jumps[-1][3],
            jumps[0][2],
            jumps,
        ]


def _all_axes(place: Place, index: dict[str, Any]) -> dict[str, str]:
    return {**place.axes, "branch": index["params"]["branch"][0]}


def _drawn_levels(change: Change, place: Place) -> list[float | None]:
    if place.benchmark.latest.higher_is_better:
        return [1 / level if level > 0 else None for level in (change.before, change.after)]
    return [change.before, change.after]


def _feed_entry(change: Change, milliseconds: int) -> FeedEntry:
    names = words.address(change)
    title = f"{words.subject(change)} in {change.cell}: {change.metric} {words.size(change)}"
    content = f"{words.levels(change)} at {change.commit[:10]}. {change.reason}"
    return FeedEntry(
        printable(title).strip(),
        datetime.fromtimestamp(milliseconds / 1000, UTC),
        link=f"index.html#/case?{urlencode(names)}",
        content=escape(printable(content).strip()),
        # A reader knows an entry by this, so it holds nothing that later results would change.
        id_context=[*names.values(), change.device, change.timer, change.commit],
    )
