"""The columns in which tools print the rates that they derive from a time."""

from warpwatch.formats.model import Column
from warpwatch.formats.parsing.units import Unit
from warpwatch.metrics import BANDWIDTH, THROUGHPUT

_IN_ONE_GB = {"byte/s": 1e9, "GB/s": 1.0, "GiB/s": 1e9 / 2**30}


def bandwidth_column(heading: str, unit: str) -> Column:
    """`unit` is what the tool's source computes, which is not always what its heading says."""
    converted = Unit(BANDWIDTH.unit, _IN_ONE_GB[unit], higher_is_better=True, spelling=unit)
    return Column(heading, "metric", name=BANDWIDTH.name, unit=converted, derived=True)


def gigaflops_column(heading: str) -> Column:
    converted = Unit(THROUGHPUT.unit, 1e3, higher_is_better=True, spelling="GFLOP/s")
    return Column(heading, "metric", name=THROUGHPUT.name, unit=converted, derived=True)
