"""Gathers from git and the store what a base could do before today's suite and recipe were tried on it."""

from warpwatch.measure.request import BaseFacts
from warpwatch.metrics import PREDICTED
from warpwatch.project.config import Project
from warpwatch.project.earlier import earlier_suite, has_own_recipe, todays_suite
from warpwatch.project.git import Repository
from warpwatch.project.suite_edits import is_only_extended
from warpwatch.records import CaseKey
from warpwatch.store.tables import Store

OTHER_RECIPE = (
    "The base's commit has other build commands or flags, and both sides were built with today's. What that change "
    "costs is not measured: put flags into the project's own build files, or compare two cells with --base-cell."
)


def base_facts(project: Project, repository: Repository, store: Store, cell: str, commit: str) -> BaseFacts:
    passed = {"cell": cell, "commit": commit, "dirty": False, "kind": "case", "status": "ok"}
    rows = store.read("results", columns=[*CaseKey._fields, "metric"], **passed)
    cases = rows.loc[~rows["metric"].isin(PREDICTED), list(CaseKey._fields)].drop_duplicates()
    suite = earlier_suite(project, repository, commit)
    return BaseFacts(
        measured={CaseKey(*row) for row in cases.itertuples(index=False)},
        suite=suite,
        is_extended=suite is not None and is_only_extended(suite, todays_suite(project, suite)),
        has_own_recipe=has_own_recipe(project, repository, commit),
    )
