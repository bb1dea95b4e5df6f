"""Finds the scripts that a build may run, whose text says which variables, programs and files it uses."""

import os
import re
from collections.abc import Iterable

from warpwatch.project.contents import EXECUTABLE, LINK, SourceFile
from warpwatch.project.source import Source

# A build tool finds these by itself, though no command names them.
BUILD_SYSTEM_FILE = re.compile(
    r"pyproject\.toml|setup\.(cfg|py)|CMakeLists\.txt|CMakePresets\.json|(GNU)?[Mm]akefile.*|meson\.build"
    r"|configure(\.ac)?|build\.rs|.*\.(cmake|mk)"
)
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl")
DOCUMENT_SUFFIXES = (".md", ".rst", ".log")


def text_of(content: bytes) -> str:
    """Returns a script without its lines of comment, or "" for a file that is not text."""
    return "" if b"\0" in content else re.sub(r"(?m)^[ \t]*#(?![ \t]*include\b).*", "", os.fsdecode(content))


def words_of(texts: Iterable[str]) -> set[str]:
    """Returns all in the texts that could name a variable, a program or a file, and the files of imported modules."""
    text = "\n".join(texts)
    return {*re.findall(r"\w+", text), *re.findall(r"[\w.+-]+", text), *modules_of(text)}


def modules_of(text: str) -> set[str]:
    lines = re.findall(r"(?m)(?:^[ \t]*(?:from|import)|\bpython\S* -m) (.*)", text)
    return {name + suffix for name in re.findall(r"\w+", " ".join(lines)) for suffix in ("", ".py")}


def scripts_of(source: Source, commands: Iterable[str]) -> list[str]:
    """Returns the texts of the build system's files, and of the scripts that these or the commands name, in turn."""
    named = words_of(commands)
    waiting = {file for file in source.files if _is_script(file) or (file.name in named and "." not in file.name)}
    chosen = {file for file in source.files if BUILD_SYSTEM_FILE.fullmatch(file.name) or file.mode == LINK}
    texts: list[str] = []
    while chosen := chosen | {file for file in waiting if file.name in named}:
        texts += (fresh := [text_of(content) for content in source.read(list(chosen))])
        named, waiting, chosen = words_of(fresh), waiting - chosen, set()
    return texts


def _is_script(file: SourceFile) -> bool:
    return file.mode == EXECUTABLE or file.name.endswith(SCRIPT_SUFFIXES)
