"""Reads an nvcc command line, and takes out what chooses machine code or the real CUDA libraries."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from warpwatch.emulator.ptx.nvcc.libraries import library_named
from warpwatch.errors import UsageError

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_DROPPED_WITH_VALUE = re.compile(
    r"-arch|-code|-gencode|--generate-code|--gpu-(architecture|code)|--?cudart|--?compress-mode|-Xfatbin"
)
_DROPPED = re.compile(r"-lineinfo|--generate-line-info|--?no-compress|--?d?lto|--dlink-time-opt|--?gen-opt-lto")
_PASSED_ON = re.compile(r"-X(compiler|ptxas|nvlink|cudafe|archive)|--\w+-options|-o|--output-file|-M[FT]")
_NO_LINK = re.compile(
    r"-(c|dc|dw|E|M|MM|V|h|dlink|lib|ptx|cubin|fatbin|cuda|optix-ir)|--(compile|device-c|device-w|preprocess|version"
    r"|generate(-nonsystem)?-dependencies|help|device-link|lib|ptx|cubin|fatbin|cuda|optix-ir)|--?list-gpu-\w+"
)
_LISTS = {"-I": "-I", "--include-path": "-I", "-isystem": "-isystem", "--system-include": "-isystem"}
_LISTS |= {"-L": "-L", "--library-path": "-L", "-l": "-l", "--library": "-l"}
_DEEPEST_OPTIONS_FILE = 20


@dataclass
class Arguments:
    words: list[str] = field(default_factory=list)  # what nvcc still gets
    libraries: list[str] = field(default_factory=list)  # those of NVIDIA's that it would have linked
    header_folders: list[Path] = field(default_factory=list)  # where their headers may be

    def has(self, *flags: str) -> bool:
        return any(word in flags for word in self.words)

    @property
    def links(self) -> bool:
        return not any(_NO_LINK.fullmatch(word) for word in self.words)


def target_number(arch: str) -> str:
    """From Hopper on, a GPU's own instructions, such as wgmma and tcgen05, exist only in the target that ends in a."""
    number = arch.removeprefix("sm_")
    return f"{number}a" if number.isdigit() and int(number) >= 90 else number


def read(given: list[str]) -> Arguments:
    before, after = (_split(os.environ.get(name, ""), name) for name in FLAG_VARIABLES)
    arguments, words = Arguments(), _expanded(iter([*before, *given, *after]))
    for word in words:
        flag, equals, attached = word.partition("=")
        if word[:2] in ("-I", "-L", "-l") and word[2:] and not re.match(r"-l(ineinfo|ib$|to$|dir|ist-)", word):
            flag, equals, attached = word[:2], "=", word[2:].removeprefix("=")
        if _DROPPED_WITH_VALUE.fullmatch(flag):
            _ = equals or _value(flag, words)
        elif flag in _LISTS:
            for item in (attached if equals else _value(flag, words)).split(","):
                _add_item(arguments, _LISTS[flag], item)
        elif _PASSED_ON.fullmatch(word):
            arguments.words += [word, _value(word, words)]
        elif not word.startswith("-") and (library := library_named(Path(word).name)):
            arguments.libraries.append(library)
        elif not _DROPPED.fullmatch(word):
            arguments.words.append(word)
    return arguments


def _add_item(arguments: Arguments, flag: str, item: str) -> None:
    if flag == "-l" and (library := library_named(item[1:] if item.startswith(":") else f"lib{item}.so")):
        arguments.libraries.append(library)
    elif item:
        arguments.words += [flag, item]
        if flag != "-l":
            arguments.header_folders.append(Path(item).parent / "include" if flag == "-L" else Path(item))


def _expanded(words: Iterator[str], depth: int = 0) -> Iterator[str]:
    for word in words:
        flag, equals, attached = word.partition("=")
        if flag not in ("-optf", "--options-file") and not word.startswith("@"):
            yield word
            continue
        names = word[1:] if word.startswith("@") else attached if equals else _value(flag, words)
        for path in map(Path, names.split(",")):
            if not path.is_file():
                raise UsageError(f"{path}: no such options file")
            if depth > _DEEPEST_OPTIONS_FILE:
                raise UsageError(f"{path}: the options file includes itself")
            yield from _expanded(iter(_split(os.fsdecode(path.read_bytes()), str(path))), depth + 1)


def _split(text: str, origin: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}") from error


def _value(flag: str, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise UsageError(f"{flag} needs a value")
    return value
