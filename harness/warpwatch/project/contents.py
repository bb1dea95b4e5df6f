"""The contents of committed files: as git stores them, and as a checkout would write them."""

import os
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warpwatch.errors import UsageError
from warpwatch.project.git import GitError, git
from warpwatch.runtime.faults import check_room
from warpwatch.runtime.secrets import redact

SUBMODULE, LINK, EXECUTABLE, REGULAR = "160000", "120000", "100755", "100644"
ATTRIBUTES = ".gitattributes"
# These override the user's git settings, which must not affect a build.
_PLAIN_CHECKOUT = ("autocrlf=false", "symlinks=true", "sparseCheckout=false", "splitIndex=false", "fsmonitor=false")


class CheckoutError(GitError):
    """The commit's files cannot be written, though the disk and the repository are sound: a filter fails, say."""


@dataclass(frozen=True)
class SourceFile:
    path: str
    mode: str
    blob: str
    origin: Path  # the repository that has the blob; for an uncommitted file, the file
    committed: bool = True
    content: bytes | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def git_in(place: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Runs git in a checkout or a git folder, even a removed submodule's, whose working tree no longer exists."""
    is_git_folder = not (place / ".git").exists() and (place / "HEAD").is_file() and (place / "objects").is_dir()
    aimed = ("--git-dir=.", "--work-tree=.") if is_git_folder else ()
    return git(place, *aimed, *arguments, stdin=stdin)


def stored_contents(repository: Path, files: Sequence[SourceFile]) -> Iterator[bytes]:
    stream = git_in(repository, "cat-file", "--batch", stdin="".join(f"{file.blob}\n" for file in files).encode())
    position = 0
    for file in files:
        start = stream.index(b"\n", position) + 1
        size = stream[position:start].split()[-1]
        if not size.isdigit():
            raise UsageError(f"{repository} lacks the content of {file.path}. Run `git fetch`, or `git fsck`.")
        position = start + int(size) + 1
        yield stream[start : position - 1]


def check_out(repository: Path, files: Sequence[SourceFile], attributes: Sequence[SourceFile], folder: Path) -> None:
    """Writes committed files to `folder` through the commit's filters, such as LFS, using a temporary index."""
    git_folder = os.fsdecode(git_in(repository, "rev-parse", "--absolute-git-dir")).removesuffix("\n")
    settings = [word for setting in _PLAIN_CHECKOUT for word in ("-c", f"core.{setting}")]
    listing = "".join(f"{file.mode} {file.blob}\t{file.path}\0" for file in (*files, *attributes))
    with tempfile.TemporaryDirectory() as scratch:
        env = {name: value for name, value in os.environ.items() if name != "GIT_COMMON_DIR"}
        env |= {"GIT_DIR": git_folder, "GIT_WORK_TREE": str(folder.absolute()), "GIT_TERMINAL_PROMPT": "0"}
        env["GIT_INDEX_FILE"] = f"{scratch}/index"
        for arguments, stdin in (
            (("update-index", "-z", "--index-info"), listing),
            (("checkout-index", "--force", "-z", "--stdin"), "".join(f"{file.path}\0" for file in files)),
        ):
            command = ["git", *settings, *arguments]
            done = subprocess.run(command, input=os.fsencode(stdin), cwd=folder, env=env, capture_output=True)
            if done.returncode:
                # git does not say why it could not write a file, and leaves in place what did fit.
                check_room([folder, Path(scratch)])
                deque(stored_contents(repository, files), maxlen=0)  # this raises if the repository is damaged
                said = redact(done.stderr.decode(errors="replace").strip())
                raise CheckoutError(f"git cannot write the commit's files: {said}")


def write_uncommitted(file: SourceFile, folder: Path) -> None:
    target = folder / file.path
    if not target.parent.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{file.path} leads out of the source tree. Remove it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    if file.content is None:
        shutil.copyfile(file.origin, target)
    elif file.mode == LINK:
        target.symlink_to(os.fsdecode(file.content))
    else:
        target.write_bytes(file.content)
    if file.mode == EXECUTABLE:
        target.chmod(0o755)
