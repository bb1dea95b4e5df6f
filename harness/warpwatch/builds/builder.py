"""Builds a source in a cell, or takes the build from the cache."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

import warpwatch
from warpwatch.binaries import Binaries
from warpwatch.builds.attempt import Attempt
from warpwatch.builds.build import Build, unbuilt
from warpwatch.builds.cache import MARKER, damaged_files, mark_finished, remove_folder
from warpwatch.builds.cmake import cmake_refusal, cmake_variables, wrong_architecture
from warpwatch.builds.environment import RELINKED, Environments, Visibility
from warpwatch.builds.identity import files_under, installed_files, read_build
from warpwatch.builds.inputs import Inputs, differences, digest, hints, inputs_of
from warpwatch.builds.inventory import read_checked
from warpwatch.builds.needs import Needs, needs_of, suite_text
from warpwatch.builds.packages import missed_in
from warpwatch.builds.prebuilt import listing, prebuilt_folder
from warpwatch.builds.ptx import allowed_races, real_runtime_in
from warpwatch.builds.python_code import imports_triton
from warpwatch.builds.python_setup import PythonSetup
from warpwatch.builds.steps import BuildError, BuildStoppedError, Place, Steps
from warpwatch.builds.toolchain import NoCompilerError, Toolchain, cannot_target, without_compiler
from warpwatch.builds.unchanged import built_from
from warpwatch.builds.wheels import lacks_users_own
from warpwatch.errors import CellUnavailableError, explaining
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.source import Source
from warpwatch.runtime.commands import Runtime

_BINARIES = TypeAdapter(Binaries)
_LFS_POINTER = b"version https://git-lfs."
_LARGEST_POINTER = 1024
_HALF_KEY = 12
_FORMAT = 3  # of what is kept with a build
_NAMES_SHOWN = 12


class Builder:
    """Makes the builds of one cell of one project."""

    def __init__(
        self, project: Project, cell: Cell, runtime: Runtime, toolchain: Callable[[], Toolchain], cache: Path
    ) -> None:
        self._project, self._cell, self._runtime, self._cache = project, cell, runtime, cache
        self._suite = suite_text(project)
        self._in_use: set[Path] = set()  # a worker may be reading these, so this job never replaces them
        try:
            self._toolchain, self._no_compiler = toolchain(), ""
        except NoCompilerError as error:
            self._toolchain, self._no_compiler = without_compiler(cell, runtime), str(error)
        self._python = PythonSetup(project, cell, self._suite, cache)
        self._asv = self._python.cell

    def build(self, source: Source, starting: Callable[[str], None]) -> Build:
        """Returns the cached build, or makes it. A failure is not cached, as its cause may be outside the source.

        `starting` is told why a cached build of this source will not do, or gets "" if there is none.
        """
        build = replace(unbuilt(self._cell, source, "ok"), compiler=self._toolchain.compiler, image=self._runtime.image)
        if source.missing:
            return replace(build, status="skipped", reason=source.missing)  # the clone is at fault, and not the commit
        prebuilt = prebuilt_folder(self._project, self._cell, source)
        needs = needs_of(self._project, source, self._suite)
        if self._python.is_configured or (prebuilt and any(prebuilt.glob("*.whl"))):
            needs = replace(needs, python=True)
        needs_compiler = self._no_compiler and not prebuilt and self._project.file.build_command and not needs.python
        if needs_compiler and not imports_triton(self._project.modules):
            raise CellUnavailableError(self._no_compiler)
        inputs = inputs_of(self._project, self._cell, source)
        if needs.python or self._python.has_to_hide(inputs, self._steps(source)):
            environments, requirements = self._python.environments(
                inputs, replace(self._steps(source), announce=starting)
            )
            visible = self._python.for_building(environments, source)
        else:
            environments, requirements, visible = None, [], Visibility()
        given = [requirements, prebuilt and listing(prebuilt)]
        folder = self._cache / "builds" / self._key(source, needs, inputs, environments, given)
        steps = replace(self._steps(source), announce=starting)
        attempt = Attempt(steps, source, needs, inputs, folder, environments, requirements, visible)
        advice = "Make room, or set WARPWATCH_CACHE to another folder."
        with explaining(f"Cannot build in {folder}", advice), FileLock(f"{folder}.lock"):
            kept = read_checked(folder / MARKER)
            objection = "" if kept and folder in self._in_use else _objection(folder, kept, inputs)
            if kept and not objection:
                return self._finished(replace(build, cached=True), attempt, kept)
            starting(objection)
            return self._compile(build, attempt, prebuilt)

    def _steps(self, source: Source) -> Steps:
        variables = {**self._toolchain.variables, **cmake_variables(self._cell, self._toolchain.variables)}
        return Steps(self._project, self._cell, source, self._runtime, variables, [*self._toolchain.readable])

    @cached_property
    def _recipe(self) -> list[object]:
        """What a build depends on besides its source. That includes the project's path, as commands may read there."""
        file = self._project.file
        commands = [file.repo_subdir, file.build_command, file.install_command, self._asv.requirements]
        return [warpwatch.__version__, _FORMAT, self._project.path, *commands, self._toolchain.identity]

    def _key(
        self, source: Source, needs: Needs, inputs: Inputs, environments: Environments | None, given: object
    ) -> str:
        parts = [*self._recipe, source.digest, needs.git and source.commit, given]
        if self._project.settings.incremental:
            parts += [needs.source, needs.import_roots]  # they decide what is copied out of the tree
        if environments:
            # An extension is compiled against the packages that are installed.
            parts += [environments.python.executable, environments.python.versions]
        # The first half finds the builds that differ only in their inputs.
        return digest(parts)[:_HALF_KEY] + digest(parts, inputs.all)[:_HALF_KEY]

    def _compile(self, build: Build, attempt: Attempt, prebuilt: Path | None) -> Build:
        started, folder, steps = time.monotonic(), attempt.folder, attempt.steps
        # "trees" is a letter shorter than "builds", so that the two paths are equally long.
        is_kept = self._project.settings.incremental and not prebuilt
        # make does not notice that a variable or a package has changed, so each set of them has its own tree.
        packages = attempt.environments and attempt.environments.python.versions
        key = digest(self._recipe, self._asv.python, packages, attempt.inputs.ambient, attempt.inputs.named_variables)
        tree = self._cache / "trees" / key[:25] if is_kept else None
        remove_folder(folder)
        untried = replace(attempt, steps=self._steps(attempt.source))
        try:
            attempt.make(self._cache, tree, prebuilt)
            binaries = read_build(folder, [tree] if tree else [])
            if refusal := wrong_architecture(self._cell, steps.log, binaries):
                raise CellUnavailableError(refusal)
            if self._cell.backend == "ptx":
                binaries = replace(binaries, notes=())  # they are about machine code, of which there is none
                if refusal := real_runtime_in(folder):
                    raise CellUnavailableError(refusal)
        except (BuildError, CellUnavailableError) as error:
            beneath = attempt.environments.python.packages if attempt.environments else []
            borrowed = untried.visible.borrowed | missed_in(steps.log, beneath)
            if borrowed != untried.visible.borrowed and not isinstance(error, BuildStoppedError):
                again = replace(untried, visible=replace(untried.visible, borrowed=borrowed))
                return self._compile(build, again, prebuilt)
            build = replace(build, log=steps.log, seconds=time.monotonic() - started)
            failed = self._failed(build, error, (tree or folder) / "src")
            remove_folder(folder)
            return failed
        kept = {
            "log": steps.log + _lfs_note(folder / "src"),
            "seconds": time.monotonic() - started,
            "binaries": json.dumps(asdict(binaries)),
            "requirements": attempt.requirements,
            "is_installed": attempt.is_installed,
            "borrowed": sorted(attempt.visible.borrowed),
            "names": sorted(attempt.visible.project),
            "inputs": hints(attempt.inputs, folder.name[:_HALF_KEY]),
            # After an edit during the build, nobody knows which version of the file it has read.
            "is_reusable": inputs_of(self._project, self._cell, attempt.source) == attempt.inputs,
            "is_empty": not files_under(folder / "out") and not installed_files(folder / "env"),
        }
        mark_finished(folder, may_change=[*RELINKED, "src/.git/index"], **kept)
        return self._finished(build, attempt, kept)

    def _failed(self, build: Build, error: Exception, source: Path) -> Build:
        if isinstance(error, CellUnavailableError):
            return replace(build, status="skipped", reason=str(error))
        refusal = cannot_target(self._cell, build.compiler, build.log) or cmake_refusal(self._cell, build.log)
        if refusal := lacks_users_own(build.log) or self._no_compiler or refusal:
            return replace(build, status="skipped", reason=refusal)
        advice = [_lfs_note(source).strip()]
        if re.search("not a git repository", build.log, re.IGNORECASE):
            advice.append('The build asks git: set "needs_git": true under "warpwatch".')
        return replace(build, status="build-failed", reason=" ".join(filter(None, [str(error), *advice])))

    def _finished(self, build: Build, attempt: Attempt, kept: dict[str, Any]) -> Build:
        folder, needs = attempt.folder, attempt.needs
        (folder / MARKER).touch()
        self._in_use.add(folder)
        place = Place.inside(folder)
        variables = {**place.variables(self._project, self._cell, build.commit), **self._toolchain.variables}
        roots = [] if kept["is_installed"] else [place.source / root for root in needs.import_roots]
        if attempt.environments:
            shared = attempt.environments.shared(kept["requirements"], attempt.steps)
            built_with = Visibility(frozenset(kept["borrowed"]), attempt.visible.project.union(kept["names"]))
            beneath = attempt.environments.beneath(shared)
            provides = kept["is_installed"] or roots or needs.source
            if not provides and (reason := self._python.stand_in(built_with, beneath, place.products)):
                return replace(build, status="build-failed", reason=reason, log=kept["log"])
            visible, notes = self._python.for_running(attempt.environments, shared, built_with, attempt.source, place)
            linked = attempt.environments.link(place.environment, shared, visible, [*roots, place.products])
            variables |= linked.variables
            build = replace(build, python=str(place.environment / "bin/python"), uses=linked.uses, notes=notes)
        reads_source = bool(roots) or needs.source or kept["is_empty"]
        surroundings = digest(reads_source and folder.name, needs.commit and build.commit, build.uses)
        binaries = _BINARIES.validate_json(kept["binaries"])
        build = replace(build, folder=folder, log=kept["log"], seconds=kept["seconds"], binaries=binaries)
        build = replace(build, built_from=built_from(attempt.source, place.environment))
        build = replace(build, tools=self._toolchain.readable, notes=(*build.notes, *allowed_races(self._cell)))
        return replace(build, variables={**variables, **self._asv.run_env}, surroundings=surroundings)


def _objection(folder: Path, kept: dict[str, Any] | None, inputs: Inputs) -> str:
    """Says why the cached build of this source cannot be used. It is "" if it can, or if there is none."""
    if kept and not kept["is_reusable"]:
        return "a file outside the source changed during the cached build"
    if kept or (folder / MARKER).exists():
        damaged = damaged_files(folder)
        return f"the cached build is damaged in {_some(damaged)}" if damaged else ""
    family = folder.name[:_HALF_KEY]
    others = filter(None, map(read_checked, folder.parent.glob(f"{family}*/{MARKER}")))
    differing = differences(hints(inputs, family), [other["inputs"] for other in others])
    return f"the cached build differs in {_some(differing)}" if differing else ""


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _lfs_note(source: Path) -> str:
    """Returns a hint if the source holds a Git LFS pointer in place of a file, and otherwise ""."""
    if not any(b"filter=lfs" in path.read_bytes() for path in source.rglob(".gitattributes") if path.is_file()):
        return ""
    small = (path for path in files_under(source) if path.stat().st_size <= _LARGEST_POINTER)
    pointer = next((path for path in small if path.read_bytes().startswith(_LFS_POINTER)), None)
    return f"{pointer.relative_to(source)} is only a Git LFS pointer: run `git lfs install`.\n" if pointer else ""
