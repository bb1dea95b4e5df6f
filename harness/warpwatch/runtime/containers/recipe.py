"""What an image is built from, and the tag that changes when any of it does."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from docker.utils.build import exclude_paths

from warpwatch.errors import CellUnavailableError
from warpwatch.runtime.image import Image


class Recipe:
    def __init__(self, dockerfile: Path, image: Image) -> None:
        self.dockerfile = dockerfile.absolute()
        self.args = dict(image.args)
        self.network = image.build_network
        try:
            self.text = dockerfile.read_bytes()
            self._instructions = _instructions(self.text.decode("utf-8-sig", errors="replace"))
            # A Dockerfile that copies nothing is not rebuilt when the matrix beside it is edited.
            copies = any(word in ("COPY", "ADD") or "--mount" in rest for word, rest in self._instructions)
            self.context = (image.context or dockerfile.parent).absolute() if copies else None
            self._files = list(_context_files(self.context)) if self.context else []
        except OSError as error:
            raise CellUnavailableError(
                f"Cannot read {error.filename}: {error.strerror}. Check `dockerfile` and `context` in the matrix."
            ) from error

    def __str__(self) -> str:
        return " ".join([self.dockerfile.name, *(f"FROM {base}" for base in self.bases()[:1])])

    def bases(self) -> list[str]:
        values: dict[str, str] = {}
        bases: list[str] = []
        stages = {"scratch"}
        for word, rest in self._instructions:
            if word == "ARG" and not bases:
                for name, _, default in (part.partition("=") for part in rest.split()):
                    values[name] = self.args.get(name, _expanded(default.strip("\"'"), values))
            elif word == "FROM" and (parts := [part for part in rest.split() if not part.startswith("--")]):
                if (base := _expanded(parts[0], values)) not in stages:
                    bases.append(base)
                stages.update(parts[2:])
        return bases

    def tag(self, id_of: Callable[[str], str]) -> str:
        """Returns a tag that hashes all the inputs. `id_of` gives a base image's id, so a newer base changes it."""
        inputs = (self.text, sorted(self.args.items()), self._files, [id_of(base) for base in self.bases() if base])
        name = "-".join(re.findall(r"[a-z0-9]+", self.dockerfile.stem.lower())) or "image"
        return f"localhost/warpwatch/{name}:{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"


def _instructions(text: str) -> list[tuple[str, str]]:
    joined = re.sub(r"\\[ \t]*\r?\n", "", re.sub(r"(?m)^\s*#.*\n", "", text))
    return [(word.upper(), rest.strip()) for word, rest in re.findall(r"(?m)^\s*(\w+)[ \t]+(.*)$", joined)]


def _expanded(text: str, values: Mapping[str, str]) -> str:
    variable = r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})"
    return re.sub(variable, lambda match: values.get(match[1] or match[2]) or match[3] or "", text)


def context_names(context: Path) -> list[str]:
    """Lists what a build context holds, but for what its .dockerignore leaves out."""
    ignore = context / ".dockerignore"
    lines = ignore.read_text(errors="replace").splitlines() if ignore.exists() else []
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    return sorted(exclude_paths(str(context), patterns))


def _context_files(context: Path) -> Iterator[tuple[str, int, str]]:
    for name in context_names(context):
        path = context / name
        if path.is_symlink():
            yield name, 0, str(path.readlink())
        elif path.is_file():
            with path.open("rb") as file:
                yield name, os.access(path, os.X_OK), hashlib.file_digest(file, "sha256").hexdigest()
        else:
            yield name, 0, ""
