"""The suite and the build's recipe as an earlier commit had them. Measurements use the working tree's."""

import os
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.project.config import Project, parse_project_file
from warpwatch.project.contents import SourceFile, stored_contents
from warpwatch.project.git import Repository, git

_MOST_BYTES = 1 << 25
_RECIPE = {"build_command", "install_command", "repo_subdir", "matrix"}


def earlier_suite(project: Project, repository: Repository, commit: str) -> dict[str, bytes] | None:
    """The commit's suite, by path. None if it is today's, is too large to copy, or is not kept in this repository."""
    sizes = _files(repository, commit, project.suite)
    if (not sizes and not _files(repository, "HEAD", project.suite)) or sum(sizes.values()) > _MOST_BYTES:
        return None
    files = {str(path.relative_to(project.suite)): text for path, text in _contents(repository, sizes).items()}
    return None if files == todays_suite(project, files) else files


def todays_suite(project: Project, also: Iterable[str]) -> dict[str, bytes]:
    """The suite's modules in the working tree, and those of the other files named that are there."""
    paths = {*(project.suite / name for name in also), *project.suite.rglob("*.py")}
    return {str(path.relative_to(project.suite)): path.read_bytes() for path in paths if path.is_file()}


def has_own_recipe(project: Project, repository: Repository, commit: str) -> bool:
    """Whether the commit's project file or matrix file builds it another way than today's does."""
    matrix = (project.root / (project.settings.matrix or "")).resolve()
    if matrix.is_file():
        then = _contents(repository, _files(repository, commit, matrix)).values()
        if any(_build_settings(text) != _build_settings(matrix.read_bytes()) for text in then):
            return True
    path = project.path.resolve()
    for text in _contents(repository, _files(repository, commit, path)).values():
        try:
            file = parse_project_file(text.decode("utf-8-sig", "replace"), path)
        except UsageError:
            return True
        return file.model_dump(include=_RECIPE) != project.file.model_dump(include=_RECIPE)
    return False


def _build_settings(matrix: bytes) -> list[str]:
    """The flags and variables that a matrix gives to builds."""
    try:
        tables = tomllib.loads(matrix.decode("utf-8-sig", "replace"))
        toolchains = (("", one) for one in tables.get("toolchains", {}).values())
        given = (
            (glob, one.get("flags"), one.get("env")) for glob, one in (*toolchains, *tables.get("cells", {}).items())
        )
        return sorted({repr(settings) for settings in given if any(settings[1:])})
    except (tomllib.TOMLDecodeError, AttributeError):
        return []


def _files(repository: Repository, commit: str, place: Path) -> dict[SourceFile, int]:
    """The sizes of the commit's plain files at that path or under it."""
    if repository.is_bare or not place.is_relative_to(repository.root):
        return {}
    listing = git(repository.root, "--literal-pathspecs", "ls-tree", "-rlz", commit, "--", str(place))
    entries = (entry.partition(b"\t") for entry in listing.split(b"\0") if entry.startswith(b"100"))
    described = ((os.fsdecode(name), *about.decode().split()) for about, _, name in entries)
    return {SourceFile(name, mode, blob, repository.root): int(size) for name, mode, _, blob, size in described}


def _contents(repository: Repository, files: Collection[SourceFile]) -> dict[Path, bytes]:
    contents = stored_contents(repository.root, list(files))
    return {repository.root / file.path: content for file, content in zip(files, contents, strict=True)}
