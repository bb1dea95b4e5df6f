"""Plants each fault in a scratch copy of the kernels, and checks that `warpwatch run` catches it in the right cells.

Beside that it runs the usual test: the same cases, launched once on zeroed outputs in one 32-lane cell, and compared
by numpy.allclose at 1e-2. Needs no GPU.

    python bench/gallery.py [REGEX of the faults' names]
"""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.gallery.planting import ALLCLOSE_CELL, FAULTS, Finding, examine, planted


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="?", default="", help="only the faults whose names match")
    pattern = parser.parse_args().names
    faults = [fault for fault in FAULTS if re.search(pattern, fault.name)]
    if not faults:
        parser.error(f"no fault's name matches {pattern!r}")
    for bench in sorted({fault.bench for fault in faults}):
        if (control := examine(bench, {})) != Finding({}, passes_allclose=True):
            sys.exit(f"{bench} fails with no fault planted, so a failure would prove nothing: {control}")

    right = let_through = 0
    for fault in faults:
        finding = examine(fault.bench, {fault.path: planted(fault)})
        is_right = finding.reasons.keys() == fault.cells
        right += is_right
        let_through += finding.passes_allclose
        expected = "" if is_right else f", but EXPECTED in {', '.join(sorted(fault.cells))}"
        print(f"{fault.name}\n  warpwatch: caught in {', '.join(sorted(finding.reasons)) or 'no cell'}{expected}")
        if finding.reasons:
            print(f"    {finding.reasons[min(finding.reasons)]}")
        print(f"  allclose: {'LETS IT THROUGH' if finding.passes_allclose else 'caught'}", flush=True)
    print(f"\nWarpwatch catches {right} of {len(faults)} faults in the right cells, and only in those.")
    print(f"numpy.allclose at 1e-2, in {ALLCLOSE_CELL} alone, lets {let_through} through.")
    return int(right < len(faults))


if __name__ == "__main__":
    sys.exit(main())
