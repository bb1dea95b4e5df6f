"""The sections that follow a report's verdict and alarms. Each is one module, and every format shows it."""

from collections.abc import Sequence
from typing import Any

from warpwatch.reports.sections import (
    accuracy,
    changes,
    closed,
    explanations,
    kernels,
    predictions,
    rivals,
    roofline,
    suspects,
    sweeps,
    tolerances,
    unchanged,
    undirected,
    waivers,
)
from warpwatch.reports.sections.model import Reach, Section
from warpwatch.reports.summary import Summary

_MODULES = (
    predictions,
    explanations,
    suspects,
    undirected,
    closed,
    changes,
    kernels,
    unchanged,
    accuracy,
    tolerances,
    waivers,
    sweeps,
    roofline,
    rivals,
)
SECTIONS = [module.SECTION for module in _MODULES]


def sections_of(summary: Summary, *reaches: Reach) -> list[tuple[Section, Sequence[Any]]]:
    """The sections of these reaches that have something to show, in order and with their items."""
    return [(section, items) for section in SECTIONS if section.reach in reaches and (items := section.find(summary))]
