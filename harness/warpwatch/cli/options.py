"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from warpwatch.worker.timers import AUTO, TIMERS

CellOption = Annotated[
    list[str] | None, Option("--cell", metavar="GLOB", help="Only these cells, as in 'emu/*'. Repeatable.")
]
BenchOption = Annotated[
    str | None, Option("--bench", metavar="REGEX", help="Only benchmarks that match, searched in 'name(case)'.")
]
StoreOption = Annotated[
    Path | None, Option("--store", metavar="DIR", help="The store. Default: the project's, or results/.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
StrictOption = Annotated[bool, Option("--strict", help="Exit with 3 too if a verdict is unsure, or no case ran.")]
MatrixOption = Annotated[Path | None, Option(metavar="FILE", help="Use this matrix file in place of the project's.")]
SeedOption = Annotated[int | None, Option(min=0, max=2**63 - 1, help="Seed of the inputs. Default: a fresh one.")]
TimerOption = Annotated[
    str, Option(metavar="|".join([AUTO, *TIMERS]), help="The device timer. auto: CUPTI where installed.")
]


def with_option_group(command: Callable[..., None]) -> Callable[..., None]:
    """Shows the command's first parameter, a dataclass of options, as those options. They follow the command's own."""
    group, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(group.annotation).parameters

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(group.annotation(**{name: arguments.pop(name) for name in shared}), **arguments)

    wrapper.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared.values())}
    return wrapper
