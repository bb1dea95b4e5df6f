"""The gallery of planted faults. bench/gallery.py runs them all; here the lists are checked, and two are run."""

import importlib
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
gallery = importlib.import_module("gallery")
sys.path.pop(0)

FAULTS = {fault.name: fault for fault in gallery.FAULTS}


def test_names_are_distinct():
    assert len(FAULTS) == len(gallery.FAULTS) >= 15


@pytest.mark.parametrize("name", FAULTS)
def test_fault_still_fits_the_source(name):
    fault = FAULTS[name]
    assert gallery.planted(fault) != (gallery.ROOT / "kernels" / fault.path).read_text()


@pytest.mark.parametrize(
    ("name", "passes_allclose"),
    [("a team finds its votes as if in 32 lanes", True), ("the blank between equal labels may be skipped", False)],
)
def test_fault_is_caught_in_its_cells_only(name, passes_allclose):
    fault = FAULTS[name]
    finding = gallery.examine(fault.bench, {fault.path: gallery.planted(fault)})
    assert finding.reasons.keys() == fault.cells
    assert finding.passes_allclose == passes_allclose
