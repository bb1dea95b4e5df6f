"""Makes a .git for a build that asks which commit it is. It reads the repository's objects, and writes none there."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from warpwatch.builds.cache import remove_folder
from warpwatch.project.git import GitError, git


def add_git_folder(folder: Path, repository: Path, commit: str) -> Path:
    """Adds a .git at `commit` to the folder, and returns the objects folder that the build must be able to read."""
    common = (repository / os.fsdecode(git(repository, "rev-parse", "--git-common-dir")).removesuffix("\n")).resolve()
    hashing = git(repository, "rev-parse", "--show-object-format").decode().strip()
    own = folder / ".git"
    remove_folder(own)
    git(folder, "init", "--quiet", "--template=", f"--object-format={hashing}")
    (own / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    (own / "packed-refs").write_bytes(git(repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"))
    (own / "HEAD").write_text(f"{commit}\n")
    if (common / "shallow").is_file():
        shutil.copyfile(common / "shallow", own / "shallow")
    git(folder, "read-tree", commit)
    with suppress(GitError):  # there is no submodule
        # Their files are in place already, so a build's `git submodule update` has nothing to do.
        keys = git(folder, "config", "-z", "-f", ".gitmodules", "--name-only", "--get-regexp", "path$")
        for key in filter(None, os.fsdecode(keys).split("\0")):
            git(folder, "config", key.removesuffix("path") + "update", "none")
    with suppress(GitError):  # `describe --dirty` trusts the index's dates; edited files make this fail
        git(folder, "update-index", "-q", "--refresh")
    return common / "objects"
