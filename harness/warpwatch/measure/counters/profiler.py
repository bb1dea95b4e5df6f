"""What has to be known of a vendor's profiler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from warpwatch.analysis.explaining.facts import Counter
from warpwatch.formats.model import ProfiledLaunch
from warpwatch.worker.protocol import Settings

# Each of our counters as a weighted sum of the vendor's.
Formulas = Mapping[Counter, Mapping[str, float]]


@dataclass(frozen=True, kw_only=True)
class Profiler:
    name: str
    how_to_install: str
    arguments: Callable[[Settings, Path], Sequence[str]]  # up to the program; it is to write into that folder
    # The launches that it wrote there, each with the number of its case. Raises RefusedError.
    read: Callable[[Path], Iterator[tuple[int, ProfiledLaunch]]]
    formulas: Callable[[Settings], Formulas]


class RefusedError(Exception):
    """The profiler gave no counters. The message says why, and what to do."""


def vendor_names(formulas: Formulas) -> list[str]:
    return sorted({name for terms in formulas.values() for name in terms})


def translated(launch: ProfiledLaunch, formulas: Formulas) -> dict[Counter, float]:
    return {
        counter: sum(weight * launch.counters[name] for name, weight in terms.items())
        for counter, terms in formulas.items()
        if terms.keys() <= launch.counters.keys()
    }
