"""Builds a source in a cell, or takes the build from the cache."""

import hashlib
import json
import re
import shlex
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
from warpwatch.builds.cache import MARKER, mark_finished, remove_folder
from warpwatch.builds.cmake import cmake_refusal, cmake_variables, wrong_architecture
from warpwatch.builds.environment import Environments, find_interpreter
from warpwatch.builds.identity import files_under, installed_files, read_build
from warpwatch.builds.needs import Needs, needs_of, suite_text
from warpwatch.builds.prebuilt import listing, prebuilt_folder
from warpwatch.builds.steps import BuildError, Place, Steps
from warpwatch.builds.toolchain import NoCompilerError, Toolchain, cannot_target, without_compiler
from warpwatch.errors import CellUnavailableError, explaining
from warpwatch.project.cell import Cell
from warpwatch.project.config import Project
from warpwatch.project.environments import AsvCell
from warpwatch.project.source import Source
from warpwatch.runtime.commands import Runtime

_BINARIES = TypeAdapter(Binaries)
_LFS_POINTER = b"version https://git-lfs."
_LARGEST_POINTER = 1024
_UNDER_CONF_DIR = re.compile(r"""\{conf_dir\}/([^\s"';|&]+)""")  # inside a script for sh -c


class Builder:
    """Makes the builds of one cell of one project."""

    def __init__(
        self, project: Project, cell: Cell, runtime: Runtime, toolchain: Callable[[], Toolchain], cache: Path
    ) -> None:
        self._project, self._cell, self._runtime, self._cache = project, cell, runtime, cache
        self._asv = cell if isinstance(cell, AsvCell) else AsvCell(cell.toolchain, cell.backend)
        self._suite = suite_text(project)
        self._environments: Environments | None = None
        try:
            self._toolchain, self._no_compiler = toolchain(), ""
        except NoCompilerError as error:
            self._toolchain, self._no_compiler = without_compiler(cell, runtime), str(error)

    def build(self, source: Source, starting: Callable[[], None]) -> Build:
        """Returns the cached build, or makes it. A failure is not cached, as its cause may be outside the source."""
        build = replace(unbuilt(self._cell, source, "ok"), compiler=self._toolchain.compiler, image=self._runtime.image)
        if source.missing:
            return replace(build, status="build-failed", reason=source.missing)
        prebuilt = prebuilt_folder(self._project, self._cell, source)
        needs = needs_of(self._project, source, self._suite)
        if self._asv.python or self._asv.requirements or (prebuilt and any(prebuilt.glob("*.whl"))):
            needs = replace(needs, python=True)
        if self._no_compiler and not prebuilt and self._project.file.build_command and not needs.python:
            raise CellUnavailableError(self._no_compiler)
        environments = self._python(source) if needs.python else None
        folder = self._cache / "builds" / self._key(source, needs, environments, prebuilt)
        attempt = Attempt(self._steps(source), source, needs, folder, environments, self._requirements(environments))
        advice = "Make room, or set WARPWATCH_CACHE to another folder."
        with explaining(f"Cannot build in {folder}", advice), FileLock(f"{folder}.lock"):
            if kept := _kept(folder):
                return self._finished(replace(build, cached=True), attempt, kept)
            starting()
            return self._compile(build, attempt, prebuilt)

    def _python(self, source: Source) -> Environments:
        if self._environments is None:
            trees = [self._project.root, *filter(None, [source.repository])]
            python = find_interpreter(self._runtime, self._asv.python, trees)
            search_path = self._toolchain.variables.get("PATH", python.search_path)
            self._environments = Environments(replace(python, search_path=search_path), self._cache)
        return self._environments

    def _requirements(self, environments: Environments | None) -> list[str]:
        """Returns the cell's pip requirements, with NumPy added if the suite needs it and its Python lacks it."""
        has_numpy = not environments or any(name.startswith("numpy-") for name in environments.python.packages)
        return [*self._asv.requirements, *(["numpy"] if "warpwatch" in self._suite and not has_numpy else [])]

    def _steps(self, source: Source) -> Steps:
        variables = {**self._toolchain.variables, **cmake_variables(self._cell, self._toolchain.variables)}
        return Steps(self._project, self._cell, source.commit, self._runtime, variables, [*self._toolchain.readable])

    @cached_property
    def _recipe(self) -> list[object]:
        """What a build depends on besides its source. That includes the project's path, as commands may read there."""
        file = self._project.file
        commands = [file.repo_subdir, file.build_command, file.install_command, self._asv.requirements]
        return [warpwatch.__version__, self._project.path, *commands, self._toolchain.identity]

    def _key(self, source: Source, needs: Needs, environments: Environments | None, prebuilt: Path | None) -> str:
        parts = [*self._recipe, source.digest, needs.git and source.commit, prebuilt and listing(prebuilt)]
        parts += _scripts_in_checkout(self._project)
        if self._project.settings.incremental:
            parts += [needs.source, needs.import_roots]  # they decide what is copied out of the tree
        if environments:
            # An extension is compiled against the packages that are installed.
            parts += [environments.python.executable, environments.python.packages]
        return _digest(parts)[:24]

    def _compile(self, build: Build, attempt: Attempt, prebuilt: Path | None) -> Build:
        started, folder, steps = time.monotonic(), attempt.folder, attempt.steps
        # "trees" is a letter shorter than "builds", so that the two paths are equally long.
        is_kept = self._project.settings.incremental and not prebuilt
        tree = self._cache / "trees" / _digest([*self._recipe, self._asv.python])[:25] if is_kept else None
        remove_folder(folder)
        try:
            attempt.make(self._cache, tree, prebuilt)
            binaries = read_build(folder, [tree] if tree else [])
            if refusal := wrong_architecture(self._cell, steps.log, binaries):
                raise CellUnavailableError(refusal)
        except (BuildError, CellUnavailableError) as error:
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
            "is_empty": not files_under(folder / "out") and not installed_files(folder / "env"),
        }
        mark_finished(folder, **kept)
        return self._finished(build, attempt, kept)

    def _failed(self, build: Build, error: Exception, source: Path) -> Build:
        if isinstance(error, CellUnavailableError):
            return replace(build, status="skipped", reason=str(error))
        refusal = cannot_target(self._cell, build.compiler, build.log) or cmake_refusal(self._cell, build.log)
        if refusal := self._no_compiler or refusal:
            return replace(build, status="skipped", reason=refusal)
        hints = [_lfs_note(source).strip()]
        if re.search("not a git repository", build.log, re.IGNORECASE):
            hints.append('The build asks git: set "needs_git": true under "warpwatch".')
        return replace(build, status="build-failed", reason=" ".join(filter(None, [str(error), *hints])))

    def _finished(self, build: Build, attempt: Attempt, kept: dict[str, Any]) -> Build:
        folder, needs = attempt.folder, attempt.needs
        place = Place.inside(folder)
        variables = {**place.variables(self._project, self._cell, build.commit), **self._toolchain.variables}
        roots = [] if kept["is_installed"] else [place.source / root for root in needs.import_roots]
        if attempt.environments:
            shared = attempt.environments.shared(kept["requirements"], attempt.steps)
            variables |= attempt.environments.link(place.environment, shared, [*roots, place.products])
            build = replace(build, python=str(place.environment / "bin/python"), uses=(shared,) if shared else ())
        reads_source = bool(roots) or needs.source or kept["is_empty"]
        surroundings = _digest([reads_source and folder.name, needs.commit and build.commit, build.uses])
        binaries = _BINARIES.validate_json(kept["binaries"])
        build = replace(build, folder=folder, log=kept["log"], seconds=kept["seconds"], binaries=binaries)
        return replace(build, variables={**variables, **self._asv.run_env}, surroundings=surroundings)


def _scripts_in_checkout(project: Project) -> list[object]:
    """Returns a hash of each file that a command names under {conf_dir}, so that editing one renews the build."""
    words = (word for command in project.file.commands for word in shlex.split(command))
    names = (name for word in words for name in (word.partition("{conf_dir}/")[2], *_UNDER_CONF_DIR.findall(word)))
    paths = sorted({project.root / name for name in names if name})
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if len(path.name) < 256 and path.is_file()]


def _kept(folder: Path) -> dict[str, Any] | None:
    try:
        kept: dict[str, Any] = json.loads((folder / MARKER).read_text())
    except (OSError, ValueError):
        return None
    if "is_empty" not in kept or not (folder / "out").is_dir():
        return None
    (folder / MARKER).touch()
    return kept


def _lfs_note(source: Path) -> str:
    """Returns a hint if the source holds a Git LFS pointer in place of a file, and otherwise ""."""
    if not any(b"filter=lfs" in path.read_bytes() for path in source.rglob(".gitattributes") if path.is_file()):
        return ""
    small = (path for path in files_under(source) if path.stat().st_size <= _LARGEST_POINTER)
    pointer = next((path for path in small if path.read_bytes().startswith(_LFS_POINTER)), None)
    return f"{pointer.relative_to(source)} is only a Git LFS pointer: run `git lfs install`.\n" if pointer else ""


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
