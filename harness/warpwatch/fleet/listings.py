"""Describes files for sending as a listing of paths and content hashes, so that each content is sent only once."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from warpwatch.project.config import Project, cache_folder
from warpwatch.project.contents import ATTRIBUTES, EXECUTABLE, LINK, REGULAR, SourceFile
from warpwatch.project.git import GitError, git
from warpwatch.project.source import Source
from warpwatch.runtime.image import Image

PIECE_BYTES = 8 << 20
_SMALL = 1 << 18
_NEVER_SENT = (".git", "__pycache__")


@dataclass(frozen=True)
class Piece:
    blob: str
    offset: int
    content: bytes


class Blobs:
    """A folder of file contents, each named by its hash. The client and each host have one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: dict[tuple[str, str, int], str] = {}
        self._lock = threading.Lock()

    def keep(self, source: Source) -> Source:
        """Stores the files as a checkout would write them, and returns a listing of them with no local paths."""
        filters = hash(tuple(file.blob for file in source.files if file.name == ATTRIBUTES))
        with self._lock:
            if fresh := [file for file in source.files if (file.path, file.blob, filters) not in self._held]:
                with tempfile.TemporaryDirectory(dir=self.folder) as checkout:
                    source.copy_to(Path(checkout), fresh)
                    for file in fresh:
                        self._held[file.path, file.blob, filters] = self._take(Path(checkout, file.path))
        here = Path()
        files = (SourceFile(f.path, f.mode, self._held[f.path, f.blob, filters], here, False) for f in source.files)
        return replace(source, files=tuple(files), repository=None)

    def batches(self, blobs: Iterable[str]) -> Iterator[list[Piece]]:
        batch: list[Piece] = []
        size = 0
        for blob in blobs:
            for offset in range(0, max(1, (self.folder / blob).stat().st_size), PIECE_BYTES):
                batch.append(piece := self.piece(blob, offset))
                if (size := size + len(piece.content)) >= PIECE_BYTES:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def piece(self, blob: str, offset: int) -> Piece:
        with (self.folder / blob).open("rb") as file:
            file.seek(offset)
            return Piece(blob, offset, file.read(PIECE_BYTES))

    def receive(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            with (self.folder / piece.blob).open("ab" if piece.offset else "wb") as file:
                file.write(piece.content)

    def source(self, listing: Source) -> Source:
        """Returns the listing as a Source that reads its files from the blobs that were received."""

        def backed(file: SourceFile) -> SourceFile:
            origin = self.folder / file.blob
            # Links, and the scripts from which a build's needs are judged, have to be in memory.
            return replace(file, origin=origin, content=origin.read_bytes() if origin.stat().st_size < _SMALL else None)

        return replace(listing, files=tuple(map(backed, listing.files)))

    def _take(self, path: Path) -> str:
        if path.is_symlink():
            target = os.fsencode(path.readlink())
            path.unlink()
            path.write_bytes(target)
        with path.open("rb") as file:
            return path.replace(self.folder / hashlib.file_digest(file, "sha256").hexdigest()).name


def settings_files(project: Project) -> Source:
    """Lists the project file and, if a command reads {conf_dir}, the files there that git does not ignore."""
    names = {project.path.name}
    commands = [*project.file.commands, *(program.command for program in project.settings.programs.values())]
    if any("{conf_dir}" in command or "ASV_CONF_DIR" in command for command in commands):
        generated = _generated(project)
        try:
            listed = git(project.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            found = (project.root / name for name in os.fsdecode(listed).split("\0") if name)
            ours = (path for path in found if not any(path.is_relative_to(folder) for folder in generated))
            paths = [inner for path in ours for inner in _walk(path, generated)]
        except GitError:
            paths = list(_walk(project.root, generated))
        names.update(str(path.relative_to(project.root)) for path in paths)
    return _listing(project.root, names)


def suite_files(project: Project) -> Source:
    """Lists the suite's files, following links. Paths start with the suite's folder, which names its package."""
    paths = _walk(project.suite, _generated(project))
    return _listing(project.suite.parent, (str(path.relative_to(project.suite.parent)) for path in paths))


def files_of_tests(project: Project) -> Source:
    """Lists the tests' files. A link stays a link, since it may lead to the package."""
    tree = project.tests.tree
    paths = ((tree / file, str(file)) for file in project.tests.files())
    return Source("", False, tuple(_link(*pair) if pair[0].is_symlink() else _file(*pair) for pair in paths))


def image_files(image: Image) -> Source:
    """Lists an image's Dockerfile under recipe/, and its build context under context/."""
    from warpwatch.runtime.containers.recipe import Recipe, context_names

    assert image.dockerfile is not None
    files = [_file(image.dockerfile, f"recipe/{image.dockerfile.name}")]
    if context := Recipe(image.dockerfile, image).context:
        for name in context_names(context):
            if (path := context / name).is_symlink():
                files.append(_link(path, f"context/{name}"))
            elif path.is_file():
                files.append(_file(path, f"context/{name}"))
    return Source("", False, tuple(files))


def history_files(repository: Path, commit: str, copy: Path) -> Source:
    """Fetches the tags and the commit's history into the bare repository `copy`, and lists that one's files."""
    if not copy.exists():
        git(copy.parent, "init", "--quiet", "--bare", "--template=", str(copy))
    in_one_pack = ("-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
    wanted = (str(repository), f"{commit}:refs/sent/{commit}")
    git(copy, *in_one_pack, "fetch", "--quiet", "--tags", "--update-shallow", "--no-write-fetch-head", "--", *wanted)
    return _listing(copy, (str(path.relative_to(copy)) for path in _walk(copy, [])))


def _generated(project: Project) -> list[Path]:
    return [path.resolve() for path in (*project.generated, cache_folder())]


def _walk(path: Path, left_out: Sequence[Path]) -> Iterator[Path]:
    if path.name in _NEVER_SENT or (real := path.resolve()) in left_out:
        return
    if path.is_dir():
        for inner in path.iterdir():
            yield from _walk(inner, [*left_out, real])  # a link may lead back up
    elif path.is_file():
        yield path


def _listing(root: Path, names: Iterable[str]) -> Source:
    return Source("", False, tuple(_file(root / name, name) for name in sorted(names)))


def _link(path: Path, name: str) -> SourceFile:
    target = os.fsencode(path.readlink())
    return SourceFile(name, LINK, target.hex(), path, False, target)


def _file(path: Path, name: str) -> SourceFile:
    about = path.stat()
    mode = EXECUTABLE if about.st_mode & 0o100 else REGULAR
    return SourceFile(name, mode, f"{path} {about.st_size} {about.st_ctime_ns}", path, committed=False)
