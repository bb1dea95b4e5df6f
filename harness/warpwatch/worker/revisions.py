"""The revisions of a Python package that one process holds."""

from warpwatch.suite.benchmark import Benchmark
from warpwatch.suite.case import Case


class Revision:
    """The build that the process was started for."""

    def activate(self) -> None:
        """Makes imports find this revision. It comes before each use of the revision's code, outside the timing."""

    def counterpart(self, benchmark: Benchmark, case: Case) -> tuple[Benchmark, Case]:
        """A new instance of the benchmark, and its case, as the suite defines them with this revision."""
        return type(benchmark)(), case
