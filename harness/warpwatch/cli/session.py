"""From a command's options to what a job needs."""

from dataclasses import replace
from pathlib import Path

from warpwatch.cli.output import note
from warpwatch.jobs.fleet.connection import Connection
from warpwatch.jobs.lab import Lab, LocalLab
from warpwatch.jobs.request import Request
from warpwatch.project.config import Project, load_project
from warpwatch.store.tables import Store


def open_lab(matrix: Path | None = None, fleet: Connection | None = None) -> Lab:
    project = load_project(matrix=matrix)
    if fleet is None:
        return LocalLab(project, note)
    from warpwatch.jobs.fleet.lab import FleetLab  # Dask is an extra

    return FleetLab(project, fleet, note)


def open_store(project: Project, store: Path | None) -> Store:
    return Store(store or project.store)


def seeded(request: Request, seed: int | None) -> Request:
    return request if seed is None else replace(request, seed=seed)
