"""Kill `run`, `import` and `store compact` at random moments. Usage: python bench/run_kills.py [KILLS]

After `source .ci/containers`, some of the runs are in a container.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.run_crashes import Crashes


def main(kills: int, folder: str) -> bool:
    image = os.environ.get("WARPWATCH_TEST_IMAGE")
    jobs = ["host", "import", "emu", "compact", "box" if image else "host"]
    crashes, rng = Crashes(folder, image), random.Random(0)
    for number in range(kills):
        crashes.kill(jobs[number % len(jobs)], rng)
        print(f"\r{number + 1} of {kills}", end="", file=sys.stderr)
    print(f"\n{kills} kills; {len(crashes.stored):,} results stored")
    for (job, phase), count in sorted(crashes.landed.items()):
        print(f"  {job}, {phase}: {count}")
    print(", ".join(f"{name}: {count}" for name, count in crashes.faults.items()))
    return crashes.faults.total() > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200, scratch))
