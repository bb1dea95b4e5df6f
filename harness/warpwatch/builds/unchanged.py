"""Notices sources that differ between two builds and left no trace in them, as when `setup.py` downloads a wheel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from warpwatch.binaries import Binaries
from warpwatch.builds.identity import installed_files
from warpwatch.project.source import COMPILED, Source
from warpwatch.text import some_of

_NAMES_SHOWN = 3
_IF_DOWNLOADED = (
    " If setup.py downloads a released wheel, make it compile: set its variable, such as "
    "FLASH_ATTENTION_FORCE_BUILD=TRUE, in the build command."
)


@dataclass(frozen=True)
class BuiltFrom:
    """The hashes, by path, of the source's files that a build should depend on."""

    compiled: Mapping[str, str] = field(default_factory=dict)
    installed: Mapping[str, str] = field(default_factory=dict)  # the modules of which its environment has a namesake


def built_from(source: Source, environment: Path) -> BuiltFrom:
    modules = [path for path in installed_files(environment) if path.suffix == ".py"]
    names = {path.as_posix().rpartition("/site-packages/")[2] for path in modules}

    def is_installed(path: str) -> bool:
        parts = PurePosixPath(path).parts
        return path.endswith(".py") and any("/".join(parts[start:]) in names for start in range(len(parts)))

    return BuiltFrom(
        {file.path: file.blob for file in source.files if file.path.endswith(COMPILED)},
        {file.path: file.blob for file in source.files if names and is_installed(file.path)},
    )


def without_effect(base: BuiltFrom, head: BuiltFrom, old: Binaries, new: Binaries, *, is_python: bool) -> str:
    """The caveat, or "" if every kind of source that differs has changed the build."""
    if (files := _differing(base.installed, head.installed)) and old.content_hash == new.content_hash:
        lack, innocent = "the installed package is the same", ""
    elif (files := _differing(base.compiled, head.compiled)) and new.code_hash and old.code_hash == new.code_hash:
        lack, innocent = "the machine code is the same", "Unless only comments or code for other cells changed, "
    else:
        return ""
    cause = "the build does not use these sources, and a binary is compared with itself"
    return (
        f"The sources differ in {some_of(files, _NAMES_SHOWN)}, but {lack}. "
        f"{innocent + cause if innocent else cause.capitalize()}.{_IF_DOWNLOADED * is_python}"
    )


def _differing(base: Mapping[str, str], head: Mapping[str, str]) -> list[str]:
    return sorted({path for path, _ in base.items() ^ head.items()})
