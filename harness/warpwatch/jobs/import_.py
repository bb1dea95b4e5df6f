"""Imports other tools' files, or an asv project's own results, into a store."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.formats.columns.flags import parse_flag
from warpwatch.formats.importing import ImportSummary, import_paths
from warpwatch.formats.model import ImportOptions
from warpwatch.project.checkout import open_repository
from warpwatch.project.config import Project, load_project
from warpwatch.project.environments import OWN_PYTHON, AsvCell
from warpwatch.project.git import repository_at
from warpwatch.store.tables import Store

HISTORY_DEPTH = 20_000


def import_files(
    store: Store,
    paths: Sequence[Path],
    *,
    commit: str,
    unit: str,
    cell: str,
    columns: Sequence[str] = (),
    dry_run: bool = False,
) -> ImportSummary:
    """Import files and folders. In a repository, resolve `commit` and store the history that orders the results."""
    flags = tuple(map(parse_flag, columns))
    repository = repository_at(Path.cwd())
    history, notes = [], []
    if repository and re.fullmatch("[0-9a-f]{4,64}", commit) and repository.find(commit) is None:
        notes.append(f"{commit} is no commit of {repository.root}, so it is kept as it was given.")
    elif repository and (tip := repository.resolve(commit) if commit else repository.find("HEAD")):
        commit, history = commit and tip, repository.history([tip], HISTORY_DEPTH)
    options = ImportOptions(
        commit=commit, unit=unit, cell=cell, columns=flags, cell_of_environment=partial(_cell_here, cell)
    )
    summary = import_paths(store, paths, options, history, dry_run=dry_run)
    return replace(summary, notes=(*notes, *summary.notes))


def import_own_results(project: Project, store: Store) -> int:
    """Import the results that asv keeps for this project, and return how many were new."""
    machines = sorted((project.root / project.file.results_dir).glob("*/machine.json"))
    paths = [path for machine in machines for path in sorted(machine.parent.glob("*.json")) if path != machine]
    if not paths:
        return 0
    repository = open_repository(project)
    history = repository.history([repository.resolve("HEAD")], HISTORY_DEPTH)
    return import_paths(store, paths, ImportOptions(cell_of_environment=partial(cell_of, project)), history).added


def cell_of(project: Project, environment: str) -> str:
    """Name the cell that goes on measuring an asv environment. An empty name leaves the choice to the importer."""
    for cell in project.cells:
        if isinstance(cell, AsvCell) and cell.variant and cell.backend == "host":
            # Where the project names no Python, asv used whichever ran it.
            wanted = cell.asv_name if cell.python else cell.asv_name.removeprefix(f"py{OWN_PYTHON}").lstrip("-")
            if "-".join(environment.split("-")[1 if cell.python else 2 :]) == wanted:
                return cell.name
    return ""


def _cell_here(named: str, environment: str) -> str:
    # Importing needs only a store, so a project that is missing or unfinished has no say.
    try:
        return "" if named else cell_of(load_project(), environment)
    except UsageError:
        return ""
