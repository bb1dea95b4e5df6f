"""Launches each chosen case once, with nothing of the harness's round it: for profilers and sanitizers."""

import argparse
import os
import sys
from pathlib import Path

from warpwatch.worker.cases import CheckedCase, Context
from warpwatch.worker.discovery import discover
from warpwatch.worker.failures import as_case_error
from warpwatch.worker.protocol import Settings


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("--no-check", action="store_true")
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_intermixed_args()
    settings = Settings.from_environment()
    entries = discover(arguments.suite, settings)
    # With no guard bands, a memory checker sees the first byte past a buffer.
    context = Context(settings, guarded=False)
    failed = False
    for name in arguments.names:
        entry = entries[name]
        try:
            case: CheckedCase = entry.open(context, arguments.seed)
            case.add_build(Path(os.environ["WARPWATCH_BUILD"]))
            case.launch()
            outcome = "launched" if arguments.no_check else f"ok, {case.judge():.0%} of the tolerance"
        except Exception as error:
            failure = as_case_error(error, arguments.suite)
            failed |= failure.scope == "cell" or (failure.status != "skipped" and not entry.info.expect_failure)
            outcome = f"{failure.status}: {failure.reason}"
        print(f"{name}: {outcome}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
