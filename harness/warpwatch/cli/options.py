"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from warpwatch.worker.timers import AUTO, TIMERS

CellOption = Annotated[
    list[str] | None, typer.Option("--cell", metavar="GLOB", help="Only these cells, as in 'emu/*'. Repeatable.")
]
BenchOption = Annotated[
    str | None,
    typer.Option("--bench", metavar="REGEX", help="Only benchmarks that match, searched in 'name(case)'."),
]
StoreOption = Annotated[
    Path | None, typer.Option("--store", metavar="DIR", help="The store. Default: the project's, or results/.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
MatrixOption = Annotated[
    Path | None, typer.Option("--matrix", metavar="FILE", help="Use this matrix file in place of the project's.")
]
WarmOption = Annotated[bool, typer.Option("--warm", help="Time with a warm cache.")]
SeedOption = Annotated[
    int | None, typer.Option("--seed", min=0, max=2**63 - 1, help="Seed of the inputs. Default: a fresh one.")
]
TimerOption = Annotated[
    str,
    typer.Option("--timer", metavar="|".join([AUTO, *TIMERS]), help="The device timer. auto: CUPTI where installed."),
]
