"""`warpwatch init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from warpwatch.cli.output import note, say


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where the project is, or is to be.")] = Path(),
) -> None:
    """Write a small working project: a kernel, its benchmark, a matrix and a pipeline.

    A PyTorch or Triton project gets settings for its own package and tests, and an example operation.

    It adds only what is missing, and overwrites nothing. In an asv project it imports asv's results.

    Example: warpwatch init my-kernels
    """
    from warpwatch.jobs import init as job

    started = job.init(folder)
    for verb, paths in (("wrote", started.written), ("kept ", started.kept)):
        for path in paths:
            say(f"{verb} {path}")
    if started.had_project:
        _take_over(folder)
    steps = [f"cd {shlex.quote(str(folder))}"] if folder.resolve() != Path.cwd() else []
    steps += [] if started.is_in_git else ["git init"]
    steps += [] if started.had_project and started.is_in_git else ["git add .", 'git commit -m "Add benchmarks"']
    if started.survey and (tests := ", ".join(started.survey.tests)):
        say(f'\nEach pytest test in {tests} is a case. To run fewer, narrow "tests" in asv.conf.json.')
        steps.append("warpwatch run --bench '^example\\.'")
    say("\nNext:\n  " + "\n  ".join([*steps, "warpwatch run"]))


def _take_over(folder: Path) -> None:
    from warpwatch.jobs.import_ import import_own_results
    from warpwatch.project.config import load_project
    from warpwatch.project.unsupported import unsupported_settings
    from warpwatch.store.tables import Store

    project = load_project(folder)
    for text in unsupported_settings(project):
        note(text)
    if added := import_own_results(project, Store(project.store)):
        say(f"imported {added:,} of asv's results into {project.store}")
