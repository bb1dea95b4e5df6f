"""Builds a source in a cell, or takes the build from the cache."""

import hashlib
import json
import os
import shlex
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

import warpwatch
from warpwatch.cells.binaries import Binaries, read_binaries
from warpwatch.cells.build import Build
from warpwatch.cells.cache import MARKER, folder_size, remove_folder
from warpwatch.cells.logs import first_error
from warpwatch.cells.runtime import Command, Runtime
from warpwatch.cells.toolchain import Toolchain, cannot_target
from warpwatch.errors import UsageError
from warpwatch.project.cell import Cell
from warpwatch.project.commands import parse_command
from warpwatch.project.config import Project
from warpwatch.project.source import Source


class Builder:
    """For one cell of one project."""

    def __init__(self, project: Project, cell: Cell, runtime: Runtime, toolchain: Toolchain, cache: Path) -> None:
        self._project, self._cell, self._runtime, self._toolchain = project, cell, runtime, toolchain
        self._cache = cache
        self._commands = project.file.build_command or []

    def build(self, source: Source, starting: Callable[[], None]) -> Build:
        """A failure is never cached: its cause may lie outside the source."""
        folder = self._cache / "builds" / self._key(source)
        build = Build(
            cell=self._cell,
            commit=source.commit,
            dirty=source.dirty,
            status="ok",
            compiler=self._toolchain.compiler,
            image=self._runtime.image,
        )
        if source.missing:
            return replace(build, status="build-failed", reason=source.missing)
        try:
            with FileLock(f"{folder}.lock"):
                if cached := self._from_cache(build, folder):
                    return cached
                starting()
                return self._compile(build, source, folder)
        except OSError as error:
            raise UsageError(
                f"Cannot build in {folder}: {error.strerror}. Make room, or set WARPWATCH_CACHE to another folder."
            ) from error

    def _key(self, source: Source) -> str:
        file = self._project.file
        commit = source.commit if any("{commit}" in command for command in self._commands) else ""
        # The project's own path counts, since a command may read {conf_dir} or any other file outside the source.
        parts = [self._project.path, file.repo_subdir, self._commands, commit, source.digest, self._toolchain.identity]
        return hashlib.sha256(repr([warpwatch.__version__, *parts]).encode()).hexdigest()[:24]

    def _from_cache(self, build: Build, folder: Path) -> Build | None:
        try:
            kept = json.loads((folder / MARKER).read_text())
            build = replace(build, log=kept["log"], seconds=kept["seconds"], cached=True)
            binaries = Binaries.from_json(kept["binaries"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        if not (folder / "out").is_dir():
            return None
        (folder / MARKER).touch()
        return replace(build, folder=folder, binaries=binaries, variables=self._variables(build.commit, folder))

    def _compile(self, build: Build, source: Source, folder: Path) -> Build:
        started = time.monotonic()
        remove_folder(folder)
        (folder / "out").mkdir(parents=True)
        source.copy_to(folder / "src")
        log, failure = self._run_commands(source.commit, folder)
        build = replace(build, log=log, seconds=time.monotonic() - started)
        if failure:
            remove_folder(folder)
            if refusal := cannot_target(self._cell, build.compiler, log):
                return replace(build, status="skipped", reason=refusal)
            return replace(build, status="build-failed", reason=failure)
        binaries = read_binaries(folder / "out", built_in=[folder])
        kept = {"log": log, "seconds": build.seconds, "binaries": binaries.to_json(), "size": folder_size(folder)}
        (folder / "marker").write_text(json.dumps(kept))
        (folder / "marker").replace(folder / MARKER)
        return replace(build, folder=folder, binaries=binaries, variables=self._variables(build.commit, folder))

    def _run_commands(self, commit: str, folder: Path) -> tuple[str, str]:
        """The log, and why the build failed if it did."""
        placeholders = self._placeholders(commit, folder)
        variables = {**self._variables(commit, folder), "WARPWATCH_JOBS": str(len(os.sched_getaffinity(0)))}
        log = ""
        for command in self._commands:
            step = parse_command(command, placeholders)
            cwd = Path(placeholders["build_dir"]) / step.folder
            done = self._runtime.run(
                Command(step.argv, cwd, {**variables, **step.env}, self._toolchain.readable, [folder]),
                self._project.settings.build_timeout,
            )
            log += f"$ {shlex.join(step.argv)}\n{done.output}".replace(f"{folder}/src/", "")
            if done.stopped_by:
                return log, f"the build was stopped: {done.stopped_by}"
            if step.exit_codes is not None and done.exit_code not in step.exit_codes:
                said = first_error(done.output).replace(f"{folder}/src/", "")
                return log, said or f"{step.argv[0]} exited with status {done.exit_code}"
        return log, ""

    def _placeholders(self, commit: str, folder: Path) -> dict[str, str]:
        return {
            "project": self._project.file.project,
            "commit": commit,
            "conf_dir": str(self._project.root),
            "env_name": self._cell.name,
            "env_dir": str(folder),
            "env_type": "warpwatch",
            "build_dir": str(folder / "src" / self._project.file.repo_subdir),
            "build_cache_dir": str(folder / "out"),
        }

    def _variables(self, commit: str, folder: Path) -> Mapping[str, str]:
        asv = {f"ASV_{name.upper()}": value for name, value in self._placeholders(commit, folder).items()}
        return {"ASV": "true", **asv, **self._toolchain.variables, "WARPWATCH_BUILD": str(folder / "out")}
