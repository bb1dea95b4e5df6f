"""The repository that a project file names, and its sources."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from warpwatch.errors import UsageError
from warpwatch.project.config import Project, ProjectFile, cache_folder
from warpwatch.project.git import GitError, Repository, git
from warpwatch.project.source import Source, commit_source, working_source


def open_repository(project: Project) -> Repository:
    """Opens the project's repository. One that is given by URL is first mirrored in the cache, or updated there."""
    repo = project.file.repo
    if re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", repo):
        return _mirror(repo)
    folder = project.root / Path(repo).expanduser()
    if not folder.is_dir():
        raise UsageError(f'{project.path}: repo: there is no folder {repo!r}. Write "." for this repository.')
    return Repository(folder)


def source_of(project: Project, repository: Repository, commit: str | None, generated: Sequence[Path] = ()) -> Source:
    """Returns the files that a build of the commit sees. A `commit` of None means the working tree."""
    if commit is None:
        prebuilt = project.settings.prebuilt
        artifacts = [project.root / prebuilt.partition("{")[0]] if prebuilt.partition("{")[0].strip("./") else []
        source = working_source(repository, [*project.generated, cache_folder(), *artifacts, *generated])
        if prebuilt and "{commit}" not in prebuilt:
            source = replace(source, dirty=True)  # nothing says which commit that folder was built from
    else:
        source = commit_source(repository, commit)
    return source.only(project.settings.sources)


def _mirror(url: str) -> Repository:
    folder = cache_folder() / "mirrors" / hashlib.sha256(url.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists():
            try:
                # With its settings lost, a plain fetch would do nothing; with its HEAD, find a repository above it.
                git(folder, "--bare", "fetch", "--prune", "--quiet", "--", url, "+refs/*:refs/*")
            except GitError as error:
                raise GitError(f"{error}\nIf this mirror of the repository is damaged, delete its folder.") from None
        else:
            git(folder.parent, "clone", "--mirror", "--quiet", "--", url, str(folder))
    return Repository(folder)


def find_branch(file: ProjectFile, repository: Repository) -> str:
    """The head of the project's first branch, which a CI job's clone may know only as the remote's; or else HEAD."""
    named = next(iter(file.branches), None)
    return next(filter(None, map(repository.find, (named, f"origin/{named}", "HEAD") if named else ("HEAD",))), "")


def branch_name(file: ProjectFile, repository: Repository, revision: str) -> str:
    """The name under which the nights of a revision are kept apart. It is empty for the project's first branch."""
    first = next(iter(file.branches), None)
    if not revision and first and first != "HEAD" and any(map(repository.find, (first, f"origin/{first}"))):
        return ""
    short = repository.text("rev-parse", "--verify", "--abbrev-ref", "--end-of-options", revision or "HEAD")
    name = (short or revision).removeprefix("origin/")
    return "" if name in ("HEAD", (first or "").removeprefix("origin/")) else name
