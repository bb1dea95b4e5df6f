"""`warpwatch publish`: the asv web site."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from warpwatch.analysis.ancestry import full_names
from warpwatch.analysis.series import RESULT_COLUMNS, History, as_points
from warpwatch.errors import UsageError
from warpwatch.formats.destination import replacing_folder
from warpwatch.formats.directions import directed, is_undirected
from warpwatch.jobs.regressions import regressions
from warpwatch.jobs.report import report
from warpwatch.metrics import is_predicted
from warpwatch.project.config import cache_folder, nearby_project
from warpwatch.records import Commit, Result
from warpwatch.reports.site.cases import SiteCases, write_cases
from warpwatch.reports.site.graphs import NOTHING_DRAWN, no_value, write_graphs
from warpwatch.reports.site.libraries import LibrariesUnavailableError, add_libraries
from warpwatch.reports.site.page import adjust_page
from warpwatch.reports.site.regressions import write_regressions
from warpwatch.reports.stored import last_nights
from warpwatch.store.selecting import select_results
from warpwatch.store.tables import Store
from warpwatch.suggested import command
from warpwatch.text import counted


@dataclass(frozen=True)
class Published:
    folder: Path
    points: int  # in the graphs that asv wrote
    left_out: str  # says which results the site has no place for, and what to do about it
    not_offline: str = ""  # says why the site still loads its scripts from other hosts, and what to do about it


def publish(store: Store, folder: Path | None, cells: Sequence[str] = (), bench: str | None = None) -> Published:
    """Write the site into `folder`, or else into the project's html_dir. A site with nothing to draw is an error."""
    nearby = nearby_project()
    project, folder = nearby.file, folder or nearby.root / nearby.file.html_dir
    night = max(last_nights(store).values(), key=lambda night: night.recorded, default=None)
    names = {
        "project": project.project or (night.project if night else "project"),
        "show_commit_url": project.show_commit_url or (night.commit_url if night else ""),
    }
    table, commits = store.read("results", columns=RESULT_COLUMNS), store.read("commits")
    line = History(table, commits).line
    if night and night.head not in line:  # The branch was rewritten.
        line = History(table, commits, night.head).line
    full, on_line = full_names(table["commit"].unique(), commits), set(line)
    chosen = (row for row in select_results(store, cells, bench) if row.is_case or row.kind == "binary")
    chosen = (row for row in chosen if not is_predicted(row))  # in asv's graphs it would read as measured
    rows = sorted((replace(r, commit=full.get(r.commit, r.commit)) for r in chosen), key=lambda row: row.recorded)
    # A skip has no point to draw, and asv would choose such a case for its first graph.
    shown = [row for row in rows if not row.dirty and row.commit in on_line and row.status != "skipped"]
    # Uncommitted work is worth a word only until a commit has been measured after it.
    later = (row for row in rows if not (row.dirty and shown and row.recorded < shown[-1].recorded))
    absent = Counter(_why_absent(r) for r in later if r.value is not None and (r.dirty or r.commit not in on_line))
    left_out = " ".join(f"Left out: {counted(count, 'result')} {why}." for why, count in absent.items())
    if not shown:
        raise UsageError(f"{NOTHING_DRAWN} {left_out or no_value()}")
    directions = project.warpwatch.directions
    shown = sorted(as_points(directed(row, directions) for row in shown), key=lambda row: row.recorded)
    undirected = {row.benchmark for row in shown if is_undirected(row, directions)}
    with replacing_folder(folder) as draft:
        points = write_graphs(shown, store.rows(Commit), line, project.model_copy(update=names), draft)
        cases = SiteCases(shown)
        write_cases(cases, draft)
        summary, html = report(store, "html", cells, site_url="index.html")
        (draft / "report.html").write_text(html, encoding="utf-8")
        write_regressions(regressions(store.path, cells=cells, bench=bench or ""), undirected, summary, cases, draft)
        adjust_page(draft)
        try:
            add_libraries(draft, cache_folder())
            not_offline = ""
        except LibrariesUnavailableError as error:
            not_offline = f"The site loads its scripts from CDNs, so it will be blank on a closed network. {error}"
    return Published(folder, points, left_out, not_offline)


def _why_absent(row: Result) -> str:
    if row.dirty:
        return f"of uncommitted work. Commit the work, or run `{command('run', 'HEAD', store=True)}`"
    return "of commits outside the main line" if row.commit else "of no commit. Import them with --commit"
