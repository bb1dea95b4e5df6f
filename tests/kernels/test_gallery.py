"""The gallery of planted faults. bench/gallery.py runs them all; here the lists are checked, and two are run."""

import pytest

from support.gallery import planting

FAULTS = {fault.name: fault for fault in planting.FAULTS}


def test_names_are_distinct():
    assert len(FAULTS) == len(planting.FAULTS) >= 15


@pytest.mark.parametrize("name", FAULTS)
def test_fault_still_fits_the_source(name):
    fault = FAULTS[name]
    assert planting.planted(fault) != (planting.ROOT / "kernels" / fault.path).read_text()


@pytest.mark.parametrize(
    ("name", "passes_allclose"),
    [("a team finds its votes as if in 32 lanes", True), ("the blank between equal labels may be skipped", False)],
)
def test_fault_is_caught_in_its_cells_only(name, passes_allclose):
    fault = FAULTS[name]
    finding = planting.examine(fault.bench, {fault.path: planting.planted(fault)})
    assert finding.reasons.keys() == fault.cells
    assert finding.passes_allclose == passes_allclose
