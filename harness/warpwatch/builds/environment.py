"""Gives each build a Python environment, layered over shared requirements and then over the installed packages."""

import json
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from warpwatch.builds import interpreter, own_first
from warpwatch.builds.cache import MARKER, damaged_files, mark_finished, remove_folder
from warpwatch.builds.inputs import digest
from warpwatch.builds.steps import BuildError, Steps
from warpwatch.errors import CellUnavailableError
from warpwatch.project.commands import Step
from warpwatch.runtime.commands import NOT_FOUND, Runtime, probe
from warpwatch.runtime.faults import check_output, check_room

# This file's name sorts last, so that what a build installs is found before what the file links to.
LINKS = "zz-warpwatch.pth"
RELINKED = (f"env/lib/*/{LINKS}", "env/harness/*")  # a build's files that `link` writes at each use
PIP_VARIABLES = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}


@dataclass(frozen=True)
class Interpreter:
    version: str
    executable: str
    search_path: str
    paths: Sequence[str]  # where its packages are
    hooks: Sequence[str]  # its .pth files that run code
    hidden: Sequence[str]  # entries of its sys.path that lie in the working tree
    packages: Sequence[str]  # as name-version
    harness: Mapping[str, str]  # the folders of what a worker imports


def find_interpreter(runtime: Runtime, wanted: str, working_trees: Sequence[Path]) -> Interpreter:
    """Finds and describes a Python. `wanted` is a version, a program, or "" for the runtime's own."""

    def described(program: str) -> Interpreter:
        done = probe(runtime, program, interpreter.__file__, "describe", *map(str, working_trees))
        if done.exit_code:
            cause = "is not on the PATH" if done.exit_code == NOT_FOUND else f"does not work ({done.cause})"
            raise CellUnavailableError(f"{program} {cause}: install it, or change `pythons` in asv.conf.json")
        lines = done.unredacted.splitlines()
        return Interpreter(**json.loads(next(line for line in lines if line.startswith('{"'))))

    own = described(runtime.python)
    if wanted in ("", own.version, own.executable):
        return own
    program = f"python{'.'.join(wanted.split('.')[:2])}" if wanted[0].isdigit() else wanted
    return replace(described(program), harness=own.harness)


def site_of(environment: Path) -> Path:
    return next(environment.glob("lib/*/site-packages"))


class Environments:
    """Creates and links the Python environments of one interpreter."""

    def __init__(self, python: Interpreter, cache: Path, inputs: object) -> None:
        """`inputs` stands for all else that decides what pip installs, or how it compiles a package."""
        self.python, self._cache, self._inputs = python, cache, inputs
        self._verified: set[Path] = set()

    def create(self, folder: Path, steps: Steps) -> None:
        if not (folder / "bin" / "pip3").exists():
            argv = (self.python.executable, interpreter.__file__, "create", str(folder))
            if (done := probe(steps.runtime, *argv, writable=[folder.parent])).exit_code:
                check_output(done, lambda _: False, f"Cannot make a Python environment in {folder}")
                check_room([folder.parent])
                raise CellUnavailableError(f"cannot make a Python environment: {done.cause}")

    def link(self, folder: Path, shared: Path | None, sources: Sequence[Path] = ()) -> dict[str, str]:
        """Sets what the environment imports after its own packages, and returns the variables that enter it."""
        harness = folder / "harness"
        harness.mkdir(exist_ok=True)
        for name, target in self.python.harness.items():
            if not (harness / name).is_symlink() or (harness / name).readlink() != Path(target):
                (harness / name).unlink(missing_ok=True)
                (harness / name).symlink_to(target)
        lines = [f"import sys; sys.path[:] = [p for p in sys.path if p not in {list(self.python.hidden)!a}]"]
        lines += map(_path_line, sources)
        if shared:
            lines.append(f"import site; site.addsitedir({str(site_of(shared))!a})")
        else:
            lines += map(_path_line, [str(harness), *self.python.paths])
            hooks = map(os.path.split, self.python.hooks)
            lines += (f"import site; site.addpackage({parent!a}, {name!a}, None)" for parent, name in hooks)
        if sources:
            own = [str(place) for place in (site_of(folder), *sources)]
            beneath = [*([str(site_of(shared))] if shared else []), *self.python.paths]
            lines.append(f"import {own_first.__name__} as first; first.install({own!a}, {beneath!a})")
        draft = folder / f"links.{uuid.uuid4().hex}"
        draft.write_text("\n".join(lines) + "\n")
        draft.replace(site_of(folder) / LINKS)
        programs = [place / "bin" for place in (folder, shared) if place]
        inherited = [self.python.search_path, str(Path(self.python.executable).parent)]
        return {"PATH": os.pathsep.join([*map(str, programs), *inherited]), "VIRTUAL_ENV": str(folder)}

    def shared(self, requirements: Sequence[str], steps: Steps) -> Path | None:
        """Returns the environment with these requirements that all builds share. pip adds only what is missing."""
        if not requirements:
            return None
        beneath = [self.python.executable, self.python.paths, self.python.packages, steps.runtime.image]
        key = digest(beneath, self.python.harness, self._inputs, list(requirements))[:24]
        folder = self._cache / "environments" / key
        with FileLock(f"{folder}.lock"):
            if folder not in self._verified and damaged_files(folder):
                remove_folder(folder)
                self.create(folder, steps)
                variables = {**PIP_VARIABLES, **self.link(folder, None)}
                argv = (str(folder / "bin" / "python"), "-P", "-m", "pip", "install", "--retries=2", *requirements)
                pip = replace(steps, writable=[folder], log="")
                try:
                    # From the project file's folder, where asv resolves a requirement that is a path.
                    pip.run(Step(argv, {}, "", frozenset({0})), steps.project.root, variables)
                except BuildError as error:
                    advice = "; the container has a network only with `network = true`" if steps.cell.image else ""
                    raise CellUnavailableError(f"cannot install {' '.join(requirements)}: {error}{advice}") from None
                finally:
                    steps.log += pip.log
                mark_finished(folder)
            (folder / MARKER).touch()
            self._verified.add(folder)
        steps.readable.append(folder)
        return folder


def _path_line(folder: Path | str) -> str:
    """Returns a .pth line that adds the folder. It is ASCII code, since Python reads .pth files by the locale."""
    return f"import sys; {str(folder)!a} in sys.path or sys.path.append({str(folder)!a})"
