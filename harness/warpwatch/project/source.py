"""The files of a commit or of the working tree, submodules included, and a copy of them to build in."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.project.git import GitError, Repository, git

_SUBMODULE, _LINK, _EXECUTABLE, _REGULAR = "160000", "120000", "100755", "100644"
# Smaller edited files are read at once, so that editing on during a build changes nothing.
_HELD_IN_MEMORY = 1 << 20
_BLOBS_AT_A_TIME = 500


@dataclass(frozen=True)
class SourceFile:
    path: str
    mode: str
    blob: str
    origin: Path  # the repository that has the blob; for an uncommitted file, the file
    committed: bool = True
    content: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Source:
    commit: str
    dirty: bool
    files: tuple[SourceFile, ...] = field(repr=False)
    missing: str = ""  # why the files are not all there

    @cached_property
    def digest(self) -> str:
        listing = "".join(f"{file.mode} {file.blob} {file.path}\0" for file in self.files)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()

    @property
    def label(self) -> str:
        return "the working tree" if self.dirty else self.commit[:10]

    def only(self, patterns: Sequence[str]) -> "Source":
        """The files that the patterns choose. A leading ! excludes, and the last match decides."""
        return replace(self, files=tuple(file for file in self.files if _is_chosen(file.path, patterns)))

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        by_repository = defaultdict(list)
        for file in self.files:
            if file.committed:
                by_repository[file.origin].append(file)
            else:
                _write(folder, file, file.content)
        for repository, files in by_repository.items():
            for start in range(0, len(files), _BLOBS_AT_A_TIME):
                some = files[start : start + _BLOBS_AT_A_TIME]
                for file, content in zip(some, _blobs(repository, some), strict=True):
                    _write(folder, file, content)


def commit_source(repository: Repository, commit: str) -> Source:
    try:
        return Source(commit, False, _sorted(_tree(repository.root, commit, "")))
    except _MissingSubmoduleError as error:
        return Source(commit, False, (), str(error))


def working_source(repository: Repository, generated: Sequence[Path]) -> Source:
    """HEAD with its uncommitted changes and untracked files, but for untracked ones under `generated`."""
    head = repository.resolve("HEAD")
    if repository.is_bare:
        return commit_source(repository, head)
    try:
        files = _sorted(_working_files(repository.root, "", [path.resolve() for path in generated]))
    except _MissingSubmoduleError as error:
        return Source(head, False, (), str(error))
    source = Source(head, True, files)
    return replace(source, dirty=source.digest != commit_source(repository, head).digest)


class _MissingSubmoduleError(Exception):
    pass


def _sorted(files: Iterator[SourceFile]) -> tuple[SourceFile, ...]:
    return tuple(sorted(files, key=lambda file: file.path))


def _entries(repository: Path, commit: str) -> Iterator[tuple[str, str, str]]:
    for line in filter(None, git(repository, "ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")):
        about, path = os.fsdecode(line).split("\t", 1)
        mode, _, blob = about.split()
        yield path, mode, blob


def _tree(repository: Path, commit: str, prefix: str) -> Iterator[SourceFile]:
    for path, mode, blob in _entries(repository, commit):
        if mode == _SUBMODULE:
            yield from _tree(_submodule(repository, commit, path, blob), blob, f"{prefix}{path}/")
        else:
            yield SourceFile(prefix + path, mode, blob, repository)


def _submodule(repository: Path, commit: str, path: str, wanted: str) -> Path:
    """A repository that has the commit: the checked-out submodule, git's own copy of it, or its local origin."""
    try:
        listing = git(repository, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list")
    except GitError:
        listing = b""
    settings = dict(entry.partition("\n")[::2] for entry in os.fsdecode(listing).split("\0"))
    name = next((key[10:-5] for key, value in settings.items() if key.endswith(".path") and value == path), path)
    common = repository / os.fsdecode(git(repository, "rev-parse", "--git-common-dir")).strip()
    for place in (repository / path, common / "modules" / name, repository / settings.get(f"submodule.{name}.url", "")):
        # A removed submodule's git folder still names its vanished working tree, which git refuses to enter.
        try:
            git(place, "cat-file", "-e", f"{wanted}^{{commit}}")
        except GitError:
            continue
        return place
    raise _MissingSubmoduleError(
        f"the submodule {path} lacks commit {wanted[:10]}. "
        "Run `git submodule update --init --recursive`, then `git submodule foreach --recursive git fetch`"
    )


def _working_files(root: Path, prefix: str, generated: list[Path]) -> Iterator[SourceFile]:
    entries = {path: (mode, blob) for path, mode, blob in _entries(root, "HEAD")}
    status = git(
        root, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none"
    )
    changed = set()
    for line in filter(None, os.fsdecode(status).split("\0")):
        path = line[3:].rstrip("/")
        is_generated = "__pycache__" in path or any((root / path).is_relative_to(folder) for folder in generated)
        if not (line.startswith("??") and is_generated):
            changed.add(path)
    for path in changed | entries.keys():
        place = root / path
        mode, blob = entries.get(path, ("", ""))
        if path not in changed and mode != _SUBMODULE:
            yield SourceFile(prefix + path, mode, blob, root)
        elif place.is_symlink() or place.is_file():
            yield _uncommitted(place, prefix + path)
        elif (place / ".git").exists():
            if Repository(place).find("HEAD"):
                yield from _working_files(place, f"{prefix}{path}/", generated)
        elif mode == _SUBMODULE and path not in changed:
            yield from _tree(_submodule(root, "HEAD", path, blob), blob, f"{prefix}{path}/")


def _uncommitted(place: Path, path: str) -> SourceFile:
    if place.is_symlink():
        mode, content = _LINK, os.fsencode(place.readlink())
    else:
        about = place.stat()
        mode = _EXECUTABLE if about.st_mode & 0o100 else _REGULAR
        if about.st_size > _HELD_IN_MEMORY:
            with place.open("rb") as file:
                return SourceFile(path, mode, hashlib.file_digest(file, "sha1").hexdigest(), place, committed=False)
        content = place.read_bytes()
    # Hashed as git would, so that committing the edit needs no second build.
    blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    return SourceFile(path, mode, blob, place, committed=False, content=content)


def _is_chosen(path: str, patterns: Sequence[str]) -> bool:
    chosen = all(pattern.startswith("!") for pattern in patterns)
    for pattern in patterns:
        glob = pattern.removeprefix("!").strip("/")
        if fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*"):
            chosen = not pattern.startswith("!")
    return chosen


def _blobs(repository: Path, files: Sequence[SourceFile]) -> Iterator[bytes]:
    stream = git(repository, "cat-file", "--batch", stdin="".join(f"{file.blob}\n" for file in files).encode())
    position = 0
    for file in files:
        start = stream.index(b"\n", position) + 1
        size = stream[position:start].split()[-1]
        if not size.isdigit():
            raise UsageError(f"{repository} lacks the content of {file.path}. Run `git fetch`, or `git fsck`.")
        position = start + int(size) + 1
        yield stream[start : position - 1]


def _write(folder: Path, file: SourceFile, content: bytes | None) -> None:
    target = folder / file.path
    if not target.parent.resolve().is_relative_to(folder.resolve()) or target.is_symlink():
        raise UsageError(f"{file.path} leads out of the source tree. Remove it from the commit.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        shutil.copyfile(file.origin, target)
    elif file.mode == _LINK:
        target.symlink_to(os.fsdecode(content))
        return
    else:
        target.write_bytes(content)
    if file.mode == _EXECUTABLE:
        target.chmod(0o755)
