"""The self-test in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from warpwatch.reports.terminal.style import new_table, plain

if TYPE_CHECKING:
    from warpwatch.jobs.selftest import Selftest


def print_selftests(console: Console, tests: Sequence["Selftest"]) -> None:
    for test in tests:
        console.print(plain(f"\n{test.device}, timed by {test.timer}\n"), style="bold")
        table = new_table("proof", "outcome", "reading")
        for proof in test.proofs:
            outcome = plain("ok", "ok") if proof.passed else plain("FAILED", "failed")
            table.add_row(plain(proof.subject), outcome, plain(proof.reading))
        console.print(table)
        if not test.passed:
            advice = "Do not trust timings here. Stop whatever else uses the GPU, and try again."
            console.print(plain(f"\n{advice}", "failed"))
        elif test.smallest_change is not None:
            least = max(test.smallest_change, 1e-4)
            console.print(plain(f"\nThe smallest change that it can see in a 20 µs kernel is {least:.2%}."))
