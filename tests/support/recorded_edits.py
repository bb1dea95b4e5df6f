"""Edits to kernels with known causes, and what was recorded of them on a GPU."""

import ast
import gzip
import json
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

from warpwatch.analysis.explaining import CountedLaunch, Side, diagnose
from warpwatch.measure.counters.nvidia import FORMULAS
from warpwatch.measure.counters.profiler import translated
from warpwatch.records import KernelRun

RECORDING = Path(__file__).with_name("edit_recording.json.gz")
_PROFILES = Path(__file__).with_name("edit_profiles.json")
_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
# The profiles hold only some of the counters that `explain` asks for. These are the nearest to four of the others.
_NEAREST = {
    "lane_instructions": {"smsp__thread_inst_executed.sum": 1},
    "l2_bytes": {"lts__t_sectors.sum": 32},
    "shared_wavefronts": {_WAVEFRONTS: 1},
    "shared_requests": {_WAVEFRONTS: 1, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": -1},
}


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


def profiled_edits():
    """The given edits as Nsight Compute counted them on an H100, with no machine code."""
    return [
        Edit(f"{name} {n}", edit["cause"], _profiled(base, seconds), _profiled(edit, seconds * edit["ratio"]))
        for name, (base, *edits) in json.loads(_PROFILES.read_text()).items()
        for seconds in [base["microseconds"] * 1e-6]
        for n, edit in enumerate(edits, 1)
    ]


def _profiled(version, seconds):
    kernels, counted = [], []
    for launch in version["launches"]:
        counters = launch | {"gpu__time_duration.sum": launch["gpu__time_duration.sum"] * 1e-9}
        counts = translated(SimpleNamespace(counters=counters), FORMULAS | _NEAREST)
        counted.append(CountedLaunch(kernel=launch["kernel"], counts=counts))
        kernels.append(
            {
                "kernel": launch["kernel"],
                "seconds": counts["seconds"],
                "grid": ast.literal_eval(launch["grid"]),
                "block": ast.literal_eval(launch["block"]),
                "occupancy": launch["sm__maximum_warps_per_active_cycle_pct"] / 100,
                "registers": launch["launch__registers_per_thread"],
            }
        )
    return replace(_side({"seconds": seconds, "kernels": kernels, "opcodes": {}}), counted=counted)


def recorded_edits(recording=RECORDING):
    """The edits of each set, from a file that bench/causes_record.py wrote."""
    sets = {}
    for name, (base, *edits) in json.loads(gzip.decompress(recording.read_bytes())).items():
        for n, edit in enumerate(edits, 1):
            sets.setdefault(edit["set"], []).append(Edit(f"{name} {n}", edit["label"], _side(base), _side(edit)))
    return sets


def _side(version):
    return Side(
        arch="sm_90",
        seconds=version["seconds"],
        kernels=[KernelRun(commit="", cell="", benchmark="", **run) for run in version["kernels"]],
        counted=[CountedLaunch(**launch) for launch in version.get("counted", ())],
        opcodes=version["opcodes"],
    )
