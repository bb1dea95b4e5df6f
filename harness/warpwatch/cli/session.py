"""From a command's options to what a job needs."""

from dataclasses import replace
from pathlib import Path

from warpwatch.cli.output import note
from warpwatch.jobs.lab import Lab, LocalLab
from warpwatch.jobs.request import Request
from warpwatch.project.config import Project, load_project
from warpwatch.store.tables import Store


def open_lab(matrix: Path | None = None) -> Lab:
    return LocalLab(load_project(matrix=matrix), note)


def open_store(project: Project, store: Path | None) -> Store:
    return Store(store or project.store)


def seeded(request: Request, seed: int | None) -> Request:
    return request if seed is None else replace(request, seed=seed)
