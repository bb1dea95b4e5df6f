"""`warpwatch publish`: the asv web site."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from warpwatch.analysis.ancestry import full_names
from warpwatch.analysis.series import RESULT_COLUMNS, History
from warpwatch.jobs.report import nearby_project
from warpwatch.project.config import find_project_file
from warpwatch.records import Commit
from warpwatch.reports.site import SiteSettings, write_site
from warpwatch.reports.stored import last_nights
from warpwatch.store.selecting import select_results
from warpwatch.store.tables import Store


def publish(store: Store, folder: Path | None, cells: Sequence[str] = (), bench: str | None = None) -> tuple[Path, int]:
    """Where the site went, by default the project's html_dir, and how many results it shows."""
    project, project_file = nearby_project(), find_project_file()
    folder = folder or (project_file.parent if project_file else Path()) / project.html_dir
    night = max(last_nights(store).values(), key=lambda night: night.recorded, default=None)
    settings = SiteSettings(
        project=project.project or (night.project if night else "project"),
        project_url=str((project.model_extra or {}).get("project_url", "")),
        commit_url=project.show_commit_url or (night.commit_url if night else ""),
        branch=next(filter(None, project.branches), "main"),
    )
    table, commits = store.read("results", columns=RESULT_COLUMNS), store.read("commits")
    line = History(table, commits).line
    if night and night.head not in line:  # the branch was rewritten
        line = History(table, commits, night.head).line
    full = full_names(table["commit"].unique(), commits)
    results = (replace(row, commit=full.get(row.commit, row.commit)) for row in select_results(store, cells, bench))
    return folder, write_site(results, store.rows(Commit), line, settings, folder)
