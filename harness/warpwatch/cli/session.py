"""From a command's options to what a job needs."""

from dataclasses import replace
from pathlib import Path

from warpwatch.cli.output import note
from warpwatch.fleet.connection import Connection
from warpwatch.measure.executor import Executor, LocalExecutor
from warpwatch.measure.request import Request
from warpwatch.project.config import Project, load_project
from warpwatch.store.tables import Store


def open_executor(matrix: Path | None = None, fleet: Connection | None = None) -> Executor:
    project = load_project(matrix=matrix)
    if fleet is None:
        return LocalExecutor(project, note)
    from warpwatch.fleet.executor import FleetExecutor  # Dask is an extra

    return FleetExecutor(project, fleet, note)


def open_store(project: Project, store: Path | None) -> Store:
    return Store(store or project.store)


def seeded(request: Request, seed: int | None) -> Request:
    return request if seed is None else replace(request, seed=seed)
