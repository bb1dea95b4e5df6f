"""Translators of instructions, a file for each family."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module

from warpwatch.emulator.ptx.operation import TRANSLATORS, Operation

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")


@cache
def translator_of(opcode: str) -> tuple[str, Callable[[Operation], str] | None]:
    """Returns the instruction's name, without its modifiers, and its translator if it has one."""
    words = opcode.split(".", 6)
    names = (".".join(words[:count]) for count in range(len(words), 0, -1))
    name = next((name for name in names if name in TRANSLATORS), words[0])
    return name, TRANSLATORS.get(name)
