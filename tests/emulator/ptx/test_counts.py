"""What a PTX cell counts, against figures that are worked out by hand and against an H100's counters."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from support.recorded_edits import profiled_edits
from warpwatch.analysis.explaining import diagnose
from warpwatch.analysis.predicting import UncountedError, predict

PROGRAM = Path(__file__).parent / "programs" / "counted.cu"
N, WARPS = 1 << 22, 1 << 17
BY_HAND = {
    "neighbours": {"global_requests": 2 * WARPS, "global_sectors": 8 * WARPS, "l2_bytes": 8 * N, "bank_conflicts": 0},
    "scattered": {"global_requests": 2 * WARPS, "global_sectors": 36 * WARPS, "excess_sectors": 28 * WARPS},
    "ragged": {"global_requests": 2 * (WARPS - 7), "global_sectors": 8 * (WARPS - 8) + 2},
    "by_the_card": {"warps": 132 * 8},
    "padded": {"shared_load_wavefronts": 1000, "bank_conflicts": 0, "barriers": 1000},
    "one_bank": {"shared_load_wavefronts": 32_000, "bank_conflicts": 31_000},
    "broadcast": {"shared_load_wavefronts": 1000, "bank_conflicts": 0},
    "taking_turns": {"store_requests": 32 * 2000, "store_sectors": 32 * 2000, "stored_bytes": 4 * 32 * 2000},
    "calling": {"global_requests": 2 * 2000, "store_requests": 2000},
    "apart": {"atomic_requests": WARPS, "atomic_sectors": 4 * WARPS, "contended_atomics": 4},
    "contended": {"atomic_requests": WARPS, "atomic_sectors": N, "contended_atomics": N},
    "indexed": {"local_sectors": 65 * 4 * 8000, "local_store_sectors": 64 * 4 * 8000, "constant_addresses": 8 * 8000},
    "product": {
        "tensor_products": 1000 * 100 * 16**3,
        "shared_load_wavefronts": 1000 * 2 * 32,
        "store_sectors": 32_000,
    },
}
OTHERS = ["by_rows", "with_a_copy", "in_pieces"]
OTHERS += ["again", "crowded", "spilling", "uneven", "gathering", "steered", "chained", "only_a_fill"]
# One program has these versions of the kernels that the H100 counted, each in a namespace.
ON_THE_H100 = {
    "Transpose": ("transpose", [0, 1, 2, 4]),
    "RowSum": ("row_sum", [0, 1, 3, 6]),
    "Sgemm": ("sgemm", [0, 1]),
}
ON_THE_H100["Softmax"] = "softmax", [0, 6]


def run(program, *arguments):
    variables = os.environ | {"WARPWATCH_EMULATOR_MULTIPROCESSORS": "132"}
    return subprocess.run([program, *arguments], env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def program(gpucxx, tmp_path_factory):
    gpucxx("sm_90", "--ptx", "-std=c++17", PROGRAM, "-o", built := tmp_path_factory.mktemp("counted") / "counted")
    return built


@pytest.fixture(scope="module")
def predicted(program):
    done = run(program, program.parent, *BY_HAND, *OTHERS)
    assert (done.returncode, done.stderr) == (0, "")
    return cache(lambda name, arch="sm_90", warm=False: predict((program.parent / name).read_text(), arch, warm=warm))


def test_the_counts_are_those_worked_out_by_hand(predicted):
    assert {name: {key: predicted(name).counts[key] for key in counts} for name, counts in BY_HAND.items()} == BY_HAND


def test_a_sample_stands_for_the_grid_and_repeats_exactly(predicted):
    first, again = predicted("neighbours"), predicted("again")
    assert first.blocks_run < first.blocks / 100
    assert (again.seconds, again.counts) == (first.seconds, first.counts)


def test_ptxas_gives_the_registers_the_spills_and_the_occupancy(predicted):
    (spilling,), (crowded,) = predicted("spilling").side.kernels, predicted("crowded").side.kernels
    assert (spilling.registers, spilling.occupancy) == (32, 1.0)
    assert spilling.spills > 0 and predicted("spilling").counts["local_sectors"] == 32 * 4 * spilling.spills
    assert (crowded.occupancy, crowded.shared_memory) == (5 * 8 / 64, 40 << 10)


def test_a_call_is_all_its_launches_and_the_l2_keeps_what_fits(predicted):
    once, chained = predicted("neighbours"), predicted("chained")
    assert [(run.kernel.partition("(")[0], run.launches) for run in chained.side.kernels] == [
        ("fill", 1),
        ("strided", 100),
    ]
    assert chained.counts["global_sectors"] == 100 * once.counts["global_sectors"]
    assert predicted("neighbours", warm=True).counts["dram_bytes"] < once.counts["dram_bytes"] / 4
    with pytest.raises(UncountedError, match="launches no kernel"):
        predicted("only_a_fill")


def test_neighbouring_blocks_that_want_one_address_contend_though_no_two_are_sampled(predicted):
    assert predicted("by_rows").counts["contended_atomics"] >= 32 * 128 * 8


@pytest.mark.parametrize(("name", "cause"), [("with_a_copy", "traffic"), ("in_pieces", "host")])
def test_a_copy_and_more_launches_are_named(predicted, name, cause):
    base, head = predicted("neighbours"), predicted(name)
    assert head.seconds > 1.5 * base.seconds
    assert diagnose(base.side, head.side, head.seconds / base.seconds).cause == cause


def test_it_says_when_a_sample_will_not_do(predicted, program, tmp_path):
    assert "the blocks of uneven differ so much" in predicted("uneven").doubt
    assert "what gathering does depends on data that an earlier kernel" in predicted("steered").doubt
    assert [name for name in (*BY_HAND, "gathering", "chained") if predicted(name).doubt] == []
    assert (predicted("padded").caveat, "no sm_80 card" in predicted("padded", "sm_80").caveat) == ("", True)
    assert "one of its blocks is too much work" in run(program, tmp_path, "too_long").stderr


def test_counts_ratios_and_causes_are_an_h100s(gpucxx, test_data, tmp_path):
    edits = test_data / "edits"
    source, calls = "#include <cstdlib>\n#include <type_traits>\n", ""
    for name, (file, versions) in ON_THE_H100.items():
        text = re.sub(
            r"(?m)^#(include|pragma once).*",
            "",
            (edits / "edit.h").read_text() + (edits / "kernels" / f"{file}.cu").read_text(),
        )
        for n in versions:
            version = text.replace("= EDIT", f"= {n}").replace('extern "C" ', "")
            source += f"namespace {name}{n} {{{version}}}\n"
            calls += f'setenv("WARPWATCH_EMULATOR_COUNTS", "{tmp_path}/{name} {n}", 1); {name}{n}::run(a, b, y, 0);\n'
    arrays = "float *a, *b, *y; for (float** one : {&a, &b, &y}) cudaMalloc(one, 1 << 26);"
    (tmp_path / "edits.cu").write_text(f"{source}int main() {{ {arrays}\n{calls}}}")
    gpucxx("sm_90", "--ptx", "-std=c++17", "-w", tmp_path / "edits.cu", "-o", tmp_path / "edits")
    assert run(tmp_path / "edits").returncode == 0

    counted = [edit for edit in profiled_edits() if (tmp_path / edit.name.removeprefix("edited.")).exists()]
    assert len(counted) == 8
    for edit in counted:
        name = edit.name.removeprefix("edited.")
        base, head = (predict((tmp_path / one).read_text(), "sm_90", warm=False) for one in (name[:-1] + "0", name))
        real, ratio = edit.head.counted[0].counts, head.seconds / base.seconds
        keys = ["global_requests", "global_sectors", "local_sectors", "atomic_sectors", "instructions"]
        keys += ["bank_conflicts"] * (edit.label == "bank-conflicts")
        assert {key: head.counts[key] for key in keys} == pytest.approx({key: real[key] for key in keys}, rel=0.05), (
            name
        )
        assert head.side.kernels[0].occupancy == edit.head.kernels[0].occupancy
        assert (ratio >= 1.1) == edit.is_costly, name
        assert not edit.is_costly or diagnose(base.side, head.side, ratio).cause == edit.label, name
