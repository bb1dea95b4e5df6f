"""Fits the project's settings to what one worker is asked to do."""

from dataclasses import replace

from warpwatch.builds.build import Build
from warpwatch.builds.python_code import imports_triton
from warpwatch.project.config import Project
from warpwatch.project.tests import Tests
from warpwatch.selection import may_match_inside

_SECONDS_TO_INTERPRET = 300.0


def for_pattern(project: Project, bench: str) -> Project:
    """The project, without its tests if the pattern is anchored to a module of the suite. They are slow to list."""
    tests = (".".join(path.parts).removesuffix(".py") for path in project.tests.named)
    if not project.tests.ids or any(may_match_inside(name, bench) for name in tests):
        return project
    is_of_suite = any(may_match_inside(path.stem, bench) for path in project.suite.glob("[!_]*"))
    return replace(project, tests=Tests()) if is_of_suite else project


def with_time_to_interpret(project: Project, build: Build) -> Project:
    """The project, with a longer default timeout to interpret Triton or translate PTX, unless it states its own."""
    setting = "default_benchmark_timeout"
    if setting in project.file.model_fields_set:
        return project
    if build.cell.backend != "ptx" and not imports_triton(project.modules, build.folder if build.python else None):
        return project
    return replace(project, file=project.file.model_copy(update={setting: _SECONDS_TO_INTERPRET}))
