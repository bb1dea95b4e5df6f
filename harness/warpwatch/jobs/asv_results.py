"""Imports an asv project's own results, each environment's into the cell that goes on measuring it."""

import json
from collections import defaultdict
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.project.checkout import open_repository
from warpwatch.project.config import Project
from warpwatch.project.environments import OWN_PYTHON, AsvCell
from warpwatch.store.importers import ImportOptions, import_paths
from warpwatch.store.tables import Store

_HISTORY_DEPTH = 20_000


def import_own_results(project: Project, store: Store) -> int:
    """Returns how many were new."""
    by_cell: defaultdict[str, list[Path]] = defaultdict(list)
    for machine in sorted((project.root / project.file.results_dir).glob("*/machine.json")):
        for path in sorted(set(machine.parent.glob("*.json")) - {machine}):
            by_cell[_cell_of(project, path)].append(path)
    if not by_cell:
        return 0
    repository = open_repository(project)
    history = repository.history([repository.resolve("HEAD")], _HISTORY_DEPTH)
    return sum(import_paths(store, paths, ImportOptions(cell=cell), history).added for cell, paths in by_cell.items())


def _cell_of(project: Project, path: Path) -> str:
    """Empty leaves it to the importer, which gives `host` to the environment that ran last."""
    try:
        name = str(json.loads(path.read_bytes())["env_name"])
    except (ValueError, KeyError, TypeError):
        return ""  # the importer says what is wrong with it
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    for cell in project.cells:
        if isinstance(cell, AsvCell) and cell.variant and cell.backend == "host":
            # Where the project names no Python, asv used whichever ran it.
            wanted = cell.asv_name if cell.python else cell.asv_name.removeprefix(f"py{OWN_PYTHON}").lstrip("-")
            if "-".join(name.split("-")[1 if cell.python else 2 :]) == wanted:
                return cell.name
    return ""
