"""asv's command syntax: no shell, `{placeholders}`, and leading `NAME=value`, `in-dir=` and `return-code=` words."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from warpwatch.errors import UsageError, suggestion

_COMMON = ("project", "commit", "conf_dir", "env_name", "env_dir", "env_type", "build_dir", "build_cache_dir")
PLACEHOLDERS, PROGRAM_PLACEHOLDERS = (*_COMMON, "wheel_file"), (*_COMMON, "output")
PREBUILT_PLACEHOLDERS = ("commit", "cell", "toolchain", "arch")
_SHELL_WORDS = frozenset({"&&", "||", "|", ">", ">>", "2>&1"})


@dataclass(frozen=True)
class Step:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    folder: str  # the value of in-dir=, or "" for the default folder
    exit_codes: frozenset[int] | None  # the statuses that count as success; None accepts any


def parse_command(command: str, values: Mapping[str, str]) -> Step:
    # Split first, so that a value with spaces or quotes stays one word.
    words = [word.format_map(values) for word in shlex.split(command)]
    env: dict[str, str] = {}
    folder = ""
    exit_codes: frozenset[int] | None = frozenset({0})
    while words and (match := re.fullmatch(r"([A-Za-z_]\w*|in-dir|return-code)=(.*)", words[0], re.DOTALL)):
        name, value = match.groups()
        if name == "in-dir":
            folder = value
        elif name == "return-code":
            exit_codes = None if value == "any" else frozenset(map(int, value.split(",")))
        else:
            env[name] = value
        del words[0]
    return Step(tuple(words), env, folder, exit_codes)


def check_text(text: str, where: str, placeholders: Sequence[str]) -> None:
    try:
        text.format_map(dict.fromkeys(placeholders, "x"))
    except KeyError as error:
        name = str(error.args[0])
        raise UsageError(
            f"{where}: {{{name}}} is no placeholder.{suggestion(name, placeholders)} "
            f"They are {', '.join(placeholders)}; write {{{{ and }}}} for braces."
        ) from None
    except (ValueError, IndexError, AttributeError, TypeError) as error:
        raise UsageError(f"{where}: cannot read it ({error}). Check its braces.") from None


def check_command(command: str, where: str, placeholders: Sequence[str] = PLACEHOLDERS) -> None:
    if unseen := re.search("[\0\xa0]", command):
        raise UsageError(f"{where}: the command holds the invisible character {unseen[0]!r}. Type it again by hand.")
    try:
        for word in shlex.split(command):
            check_text(word, where, placeholders)
        step = parse_command(command, dict.fromkeys(placeholders, "x"))
    except ValueError as error:
        raise UsageError(f"{where}: cannot read the command ({error}). Check its quotes and braces.") from None
    if not step.argv:
        raise UsageError(f"{where}: the command names no program. Add one, or remove the entry.")
    if step.argv[0].startswith("$") or _SHELL_WORDS.intersection(shlex.split(command, posix=False)):
        raise UsageError(f"{where}: commands run with no shell. Put this one in a script, or write sh -c '...'.")
