"""The timers, and one module for each hazard of timing on a GPU."""

from typing import NamedTuple


class Timer(NamedTuple):
    recorder: str  # a gpu.Recorder in this package, as "module:Class"; it is made with the gate
    backends: tuple[str, ...] = ("cuda", "rocm")
    fix: str = ""  # for when it does not work


AUTO = "auto"
# By their names in --timer. AUTO takes the first that works.
TIMERS = {
    "cupti": Timer("activity:ActivityRecorder", ("cuda",), "install cupti-python, or use --timer events"),
    "events": Timer("events:EventRecorder", fix="run `warpwatch doctor --selftest`"),
}
