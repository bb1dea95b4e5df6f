"""Takes the measurements that `analysis.night` asks for."""

from dataclasses import dataclass, replace
from typing import Any

from warpwatch.analysis.night.state import NightState, Tonight
from warpwatch.project.cell import Cell


@dataclass
class CellNight:
    """One cell, with its last state and what has been learnt of it so far tonight."""

    cell: Cell
    last: NightState
    tonight: Tonight

    def learn(self, **fields: Any) -> None:
        self.tonight = replace(self.tonight, **fields)
