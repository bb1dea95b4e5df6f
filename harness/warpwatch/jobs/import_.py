"""Imports an asv project's own results, each environment's into the cell that goes on measuring it."""

from functools import partial

from warpwatch.formats.importing import ImportOptions, import_paths
from warpwatch.project.checkout import open_repository
from warpwatch.project.config import Project
from warpwatch.project.environments import OWN_PYTHON, AsvCell
from warpwatch.store.tables import Store

HISTORY_DEPTH = 20_000


def import_own_results(project: Project, store: Store) -> int:
    """Returns how many were new."""
    machines = sorted((project.root / project.file.results_dir).glob("*/machine.json"))
    paths = [path for machine in machines for path in sorted(machine.parent.glob("*.json")) if path != machine]
    if not paths:
        return 0
    repository = open_repository(project)
    history = repository.history([repository.resolve("HEAD")], HISTORY_DEPTH)
    return import_paths(store, paths, ImportOptions(cell_of_environment=partial(cell_of, project)), history).added


def cell_of(project: Project, environment: str) -> str:
    """Empty leaves it to the importer, which gives `host` to the environment that ran last."""
    for cell in project.cells:
        if isinstance(cell, AsvCell) and cell.variant and cell.backend == "host":
            # Where the project names no Python, asv used whichever ran it.
            wanted = cell.asv_name if cell.python else cell.asv_name.removeprefix(f"py{OWN_PYTHON}").lstrip("-")
            if "-".join(environment.split("-")[1 if cell.python else 2 :]) == wanted:
                return cell.name
    return ""
