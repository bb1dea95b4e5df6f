"""Verdicts on the mock GPU whose kernels' times depend on where their library was loaded."""

import pytest

from support.projects import Scratch
from support.rocm import on_the_mock
from warpwatch.measure.request import Request
from warpwatch.records import Comparison

SUITE = """
    import random, time
    import mock_hip
    import numpy as np
    import warpwatch as ww

    class Moves(ww.Kernel):
        library, cases = "libk.so", [ww.Case()]

        def arrays(self, case, rng):
            return {"y": ww.Output(1, "int32")}

        def launch(self, lib, case, y):
            told = np.zeros(3, np.int32)
            lib.describe(told)
            self.start(y, *told)

        def start(self, y, nanoseconds, is_copy, microseconds_held):
            mock_hip.enqueue(lambda: mock_hip.host(y).fill(1), nanoseconds / 1e9)
            if microseconds_held:  # even a sleep of no time can lose the core
                time.sleep(microseconds_held / 1e6)

        def reference(self, case):
            return np.ones(1)

    class Scatters(Moves):
        noises = {}  # each side has its own, so that the random order of the launches changes nothing

        def start(self, y, nanoseconds, *_):
            noise = self.noises.setdefault(nanoseconds, random.Random(int(nanoseconds))).uniform(-300, 300)
            mock_hip.enqueue(lambda: mock_hip.host(y).fill(1), (nanoseconds + noise) / 1e9)

    class NeedsItsFolder(Moves):
        def start(self, y, nanoseconds, is_copy, _):
            mock_hip.enqueue(lambda: mock_hip.host(y).fill(1 - is_copy), nanoseconds / 1e9)
"""
# Only the file that the build made has the bias, as only one address has.
SOURCE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
static int here;
int describe(int* told) {{
    Dl_info own;
    dladdr(&here, &own);
    told[1] = !strstr(own.dli_fname, "libk.so");
    told[0] = {work} + {bias} * !told[1];
    told[2] = {held};
    return 0;
}}
"""
COMMITS = {
    "base": (19000, 0, 0),
    "much more": (19150, 0, 0),
    "moved": (19000, 90, 0),
    "more": (19100, -90, 0),
    "held": (19000, 0, 300),
}


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    matrix = '[toolchains.rocm]\nbackend = "rocm"\narchs = ["gfx90a"]\n'
    build = ["cc -shared -fPIC k.c -o {build_cache_dir}/libk.so"]
    scratch = Scratch(tmp_path_factory.mktemp("placement"), SUITE, matrix, build_command=build)
    commits = [scratch.commit({"k.c": SOURCE.format(work=w, bias=b, held=h)}) for w, b, h in COMMITS.values()]
    with on_the_mock(scratch, commits) as (machine, builds):
        by_name = dict(zip(COMMITS, builds, strict=True))

        def compare(head, bench="Moves", metric="time", threshold=0.002):
            rows = machine.measure([by_name["base"], by_name[head]], Request(bench=bench, threshold=threshold))
            (row,) = (row for row in rows if isinstance(row, Comparison) and row.metric == metric)
            return row

        yield compare


def test_a_kernel_that_has_only_moved_is_the_same(verdict):
    row = verdict("moved")
    assert (row.verdict, row.ratio, row.placements) == ("same", pytest.approx(1), 12)


def test_a_lucky_address_does_not_hide_more_work(verdict):
    row = verdict("more")
    assert (row.verdict, row.ratio) == ("worse", pytest.approx(1.005))


def test_a_case_that_is_near_an_alarm_gets_the_longer_budget(verdict, monkeypatch):
    monkeypatch.setattr("warpwatch.measure.pairing.timing._SECONDS_A_CASE", 0)
    monkeypatch.setattr("warpwatch.measure.pairing.timing._SECONDS_NEAR_AN_ALARM", 300)
    row = verdict("much more", "Scatters", threshold=0.0045)
    assert (row.verdict, row.placements > 12) == ("worse", True)


def test_the_usual_threshold_needs_no_copies(verdict):
    row = verdict("moved", threshold=None)
    assert (row.verdict, row.placements) == ("same", 1)


def test_without_copies_the_interval_holds_the_bias(verdict, monkeypatch):
    monkeypatch.setattr("warpwatch.measure.pairing.timing._SECONDS_A_CASE", 0.2)
    row = verdict("moved", "NeedsItsFolder")
    assert (row.verdict, row.ratio, row.placements) == ("unsure", pytest.approx(1.0045), 1)
    assert row.low < 1


def test_a_launch_that_holds_the_host_longer_is_worse(verdict):
    row = verdict("held", metric="host_time", threshold=None)
    assert (row.verdict, row.gates, row.threshold) == ("worse", True, 0.2)
    assert row.head_value - row.base_value > 250e-6
