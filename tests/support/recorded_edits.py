"""The edits in bench/edits, with what bench/causes_record.py recorded of them on a GPU."""

import gzip
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from warpwatch.analysis.explaining import CountedLaunch, Side, diagnose
from warpwatch.records import KernelRun

EDITS = Path(__file__).parents[2] / "bench/edits"
RECORDING = EDITS / "recording.json.gz"


@dataclass(frozen=True)
class Edit:
    name: str
    label: str
    base: Side
    head: Side

    @property
    def ratio(self):
        return self.head.seconds / self.base.seconds

    @property
    def is_costly(self):
        return self.ratio >= 1.1

    @property
    def diagnosis(self):
        return diagnose(self.base, self.head, self.ratio)

    @property
    def score(self):
        return {self.label: "right", "unknown": "unknown"}.get(self.diagnosis.cause, "wrong")

    def without_counters(self):
        return replace(self, base=replace(self.base, counted=()), head=replace(self.head, counted=()))


def recorded_edits(folder, recording=RECORDING):
    recorded = json.loads(gzip.decompress(recording.read_bytes()))
    return [
        Edit(f"{file.stem} {n}", label, _side(recorded[file.stem][0]), _side(recorded[file.stem][int(n)]))
        for file in sorted((EDITS / folder).glob("*.cu"))
        for n, label in re.findall(r"^// (\d) ([\w-]+):", file.read_text(), re.MULTILINE)
    ]


def _side(version):
    return Side(
        arch="sm_90",
        seconds=version["seconds"],
        kernels=[KernelRun(commit="", cell="", benchmark="", **run) for run in version["kernels"]],
        counted=[CountedLaunch(**launch) for launch in version.get("counted", ())],
        opcodes=version["opcodes"],
    )
