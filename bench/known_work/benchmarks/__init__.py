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


class Copy(warpwatch.Kernel):
    library = "libwork.so"
    cases = [Case(megabytes=size) for size in (12, 28, 32, 40, 48, 64)]

    def arrays(self, case, rng):
        size = case.megabytes << 18
        source = rng.integers(1 << 30, size=size + size // 8, dtype=np.int32)
        return {"source": source, "target": Output(size, "int32"), "spare": Workspace(size // 2)}

    def launch(self, lib, case, source, target, spare):
        lib.copy(source, target, spare, target.size // 4, lib.stream)

    def reference(self, case, source):
        return source[: case.megabytes << 18]

    def work(self, case):
        return Work(bytes=2 * (case.megabytes << 20))
