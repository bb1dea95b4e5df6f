"""Predicts a call's time on a GPU from what the PTX emulator has counted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from warpwatch.analysis.explaining import CountedLaunch, Side
from warpwatch.analysis.explaining.facts import MODELLED, Counter
from warpwatch.analysis.explaining.hardware import Hardware, hardware_of
from warpwatch.analysis.kernel_changes import short_name
from warpwatch.analysis.predicting.launches import PredictedLaunch, assembled
from warpwatch.analysis.predicting.record import Launch, Transfer, UncountedError, read_record
from warpwatch.analysis.predicting.traffic import L2Contents, overlaps
from warpwatch.binaries.disassembly import KernelImage
from warpwatch.records import KernelRun
from warpwatch.selection import plain_arch
from warpwatch.worker.tracing.events import COPY, FILL

__all__ = ["Prediction", "UncountedError", "predict"]

_HELD_AGAINST = "sm_90"
_MOST_ERROR = 0.05
_LAUNCH_SECONDS = 2.1e-6
_BUS_BYTES_A_SECOND = 25e9
_TOO_UNEVEN = "the blocks of {} differ so much in their work that the {} of {} that ran leave it uncertain by {:.0%}"
_STEERED = "what {} does depends on data that an earlier kernel, of which only some blocks ran, has left unwritten"


@dataclass(frozen=True)
class Prediction:
    seconds: float  # on the architecture's typical card; only its ratios are claimed
    side: Side
    counts: Mapping[Counter, float]  # of the whole call
    blocks_run: int
    blocks: int
    doubt: str  # why a sample will not do for this work
    caveat: str
    images: Mapping[str, KernelImage]  # by kernel


def predict(record: str, arch: str, *, warm: bool) -> Prediction:
    steps, hardware = list(read_record(record)), hardware_of(arch)
    if not (launches := [step for step in steps if isinstance(step, Launch)]):
        raise UncountedError("it launches no kernel")
    made = cache(assembled)
    predicted = {launch: PredictedLaunch(launch, made(launch.code), hardware) for launch in dict.fromkeys(launches)}
    contents = L2Contents(hardware)
    for _ in range(1 + warm):
        done = [
            _transferred(step, contents, hardware) if isinstance(step, Transfer) else predicted[step].after(contents)
            for step in steps
        ]
    seconds = sum(_LAUNCH_SECONDS + (run.seconds or 0.0) for run, _ in done)
    zeros = dict.fromkeys((key for _, counts in done for key in counts), 0.0)
    counted = [CountedLaunch(kernel=run.kernel, counts=zeros | counts) for run, counts in done]
    kernels = {one.image.code.name: one for one in (made(launch.code) for launch in predicted)}
    caveat = f"The model has been held against an H100, and no {arch} card."
    return Prediction(
        seconds=seconds,
        side=Side(
            arch=arch,
            seconds=seconds,
            kernels=_by_shape([run for run, _ in done]),
            counted=counted,
            opcodes={name: one.opcodes for name, one in kernels.items()},
        ),
        counts={
            key: round(sum(one.counts[key] for one in counted)) for key in counted[0].counts if key not in MODELLED
        },
        blocks_run=sum(launch.blocks_run for launch in launches),
        blocks=sum(math.prod(launch.grid) for launch in launches),
        doubt=_doubt(predicted),
        caveat="" if plain_arch(arch) == _HELD_AGAINST else caveat,
        images={name: one.image for name, one in kernels.items()},
    )


def _transferred(step: Transfer, contents: L2Contents, hardware: Hardware) -> tuple[KernelRun, dict[Counter, float]]:
    contents.add([(span, len(span)) for span in (step.written, step.read) if span])
    moved = len(step.written) + len(step.read)
    seconds = len(step.written) / _BUS_BYTES_A_SECOND if step.crosses_bus else moved / hardware.dram_bandwidth
    name = COPY if step.read else FILL
    return KernelRun(commit="", cell="", benchmark="", kernel=name, seconds=seconds), {
        "dram_bytes": moved,
        "seconds": seconds,
    }


def _by_shape(runs: Sequence[KernelRun]) -> list[KernelRun]:
    joined: dict[tuple[object, ...], KernelRun] = {}
    for run in runs:
        key = run.kernel, run.grid, run.block, run.shared_memory
        if known := joined.get(key):
            joined[key] = replace(known, launches=known.launches + 1, seconds=(known.seconds or 0) + (run.seconds or 0))
        else:
            joined[key] = run
    return list(joined.values())


def _doubt(predicted: Mapping[Launch, PredictedLaunch]) -> str:
    unwritten: list[range] = []
    for launch, one in predicted.items():
        blocks = math.prod(launch.grid)
        if launch.error > _MOST_ERROR:
            return _TOO_UNEVEN.format(short_name(one.name), launch.blocks_run, blocks, launch.error)
        reading = [access for access in one.in_global if any(overlaps(access.site.reach, span) for span in unwritten)]
        if any(access.ptx.steers for access in reading):
            return _STEERED.format(short_name(one.name))
        if launch.blocks_run < blocks or reading:
            unwritten += [access.site.reach for access in one.in_global if access.verb != "load"]
    return ""
