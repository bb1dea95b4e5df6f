"""The file of CUPTI's recorded activity, which bench/record_cupti.py writes and the tests replay.

A full buffer holds thousands of records. To keep the file small, a record is four numbers: its place in the
scenario's list of sources, its correlation id and its start as steps from the record before, and its length.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

RECORDING = Path(__file__).parents[1] / "worker" / "cupti_recording.json"
# This takes the place of the stopwatch's `random`, so that a replay launches the sides in the recorded order.
SEEDED_RANDOM = SimpleNamespace(Random=lambda: random.Random(1))


@dataclass(frozen=True)
class Record:
    kind: str
    name: str | None  # Only a kernel has one.
    stream: int
    correlation_id: int
    start: int
    end: int


@dataclass(frozen=True)
class Flush:
    """The buffers that CUPTI delivered of its own accord since the last flush, and those that this one brought."""

    before: list[list[Record]]
    during: list[list[Record]]

    @property
    def records(self) -> list[Record]:
        return [record for buffer in self.before + self.during for record in buffer]


@dataclass(frozen=True)
class Launch:
    """The reference for one call of a side: when each of its parts ran, in nanoseconds, by a clock other than CUPTI."""

    side: int
    parts: list[tuple[int, int]]


@dataclass(frozen=True)
class Scenario:
    flushes: list[Flush]
    launches: list[Launch]


def save(path: Path, machine: dict[str, str], scenarios: dict[str, Scenario]) -> None:
    """Each scenario takes one line."""
    lines = [f"{json.dumps(name)}:{json.dumps(_pack(each), separators=(',', ':'))}" for name, each in scenarios.items()]
    path.write_text(f'{{"machine":{json.dumps(machine)},"scenarios":{{\n' + ",\n".join(lines) + "\n}}\n")


def load(path: Path = RECORDING) -> dict[str, Scenario]:
    return {name: _unpack(packed) for name, packed in json.loads(path.read_text())["scenarios"].items()}


def _pack(scenario: Scenario) -> dict:
    sources: dict[tuple, int] = {}

    def rows(buffer: list[Record]) -> list[list[int]]:
        packed, correlation_id, start = [], 0, 0
        for record in buffer:
            source = sources.setdefault((record.kind, record.name, record.stream), len(sources))
            steps = record.correlation_id - correlation_id, record.start - start
            packed.append([source, *steps, record.end - record.start])
            correlation_id, start = record.correlation_id, record.start
        return packed

    flushes = [{when: list(map(rows, buffers)) for when, buffers in vars(flush).items()} for flush in scenario.flushes]
    launches = [[launch.side, *launch.parts] for launch in scenario.launches]
    return {"sources": list(sources), "flushes": flushes, "launches": launches}


def _unpack(packed: dict) -> Scenario:
    def records(rows: list[list[int]]) -> list[Record]:
        buffer, correlation_id, start = [], 0, 0
        for source, id_step, start_step, length in rows:
            correlation_id, start = correlation_id + id_step, start + start_step
            buffer.append(Record(*packed["sources"][source], correlation_id, start, start + length))
        return buffer

    return Scenario(
        [Flush(**{when: list(map(records, buffers)) for when, buffers in each.items()}) for each in packed["flushes"]],
        [Launch(side, list(map(tuple, parts))) for side, *parts in packed["launches"]],
    )
