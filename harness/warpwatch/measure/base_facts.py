"""Gathers from git and the store what a base could do before today's suite and recipe were tried on it."""

from warpwatch.measure.request import BaseFacts
from warpwatch.project.config import Project
from warpwatch.project.earlier import earlier_suite, has_own_recipe
from warpwatch.project.git import Repository
from warpwatch.records import CaseKey
from warpwatch.store.tables import Store


def base_facts(project: Project, repository: Repository, store: Store, cell: str, commit: str) -> BaseFacts:
    passed = {"cell": cell, "commit": commit, "dirty": False, "kind": "case", "status": "ok"}
    cases = store.read("results", columns=CaseKey._fields, **passed).drop_duplicates()
    return BaseFacts(
        measured={CaseKey(*row) for row in cases.itertuples(index=False)},
        suite=earlier_suite(project, repository, commit),
        has_own_recipe=has_own_recipe(project, repository, commit),
    )
