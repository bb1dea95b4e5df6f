"""Benchmarks of work.cu."""

import numpy as np

import warpwatch
from warpwatch import Case, Output, Work, Workspace

HAZARDS = ("twice", "and_wait", "on_default_stream", "on_own_stream", "once_only", "illegally", "for_long", "absent")


class Spin(warpwatch.Kernel):
    library = "libwork.so"
    cases = [Case(cycles=cycles) for cycles in (2_000, 10_000, 40_000, 50_000, 80_000, 200_000)]

    def arrays(self, case, rng):
        return {"done": Output(1, "int32")}

    def launch(self, lib, case, done):
        getattr(lib, case.get("function", "spin"))(case.cycles, done, lib.stream)

    def reference(self, case):
        return np.ones(1, np.int32)


class Hazard(Spin):
    cases = [Case(function=f"spin_{hazard}", cycles=40_000) for hazard in HAZARDS] + [Case(cycles=40_000)]
    timeout = 4


class Copy(Spin):
    cases = [Case(megabytes=size) for size in (4, 8, 16, 24, 36, 40, 44, 48, 56, 64, 80, 96, 128, 160)]

    def arrays(self, case, rng):
        room = Workspace((case.megabytes << 20) * 11 // 10)
        return {"source": room, "target": room, "done": Output(1, "int32")}

    def launch(self, lib, case, source, target, done):
        lib.copy(source, target, case.megabytes << 16, done, lib.stream)

    def work(self, case):
        return Work(bytes=2 * (case.megabytes << 20))
