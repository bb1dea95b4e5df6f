"""Measures what forking workers saves, and the bias that the forks of one parent share. It needs PyTorch and Triton."""

import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.projects import Scratch

SUITE = """
    import os, time
    FIRST_LINE
    import torch, triton
    import sorter

    def track_value():
        with open(LOG, "a") as log:
            print(time.time(), file=log)
        return sorter.VALUE
"""
# Prints the least time of a lookup in a small set, in each of its forks. The hash seed decides how the words collide.
PARENT = """
import os, timeit
for _ in range(8):
    if not os.fork():
        words = [f"word{n}" for n in range(18)]
        known = set(words)
        print(min(timeit.repeat(lambda: known.issuperset(words), number=1000, repeat=200)), flush=True)
        os._exit(0)
    os.wait()
"""
PARENTS = 12


def seconds_a_pair(first_line: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        project = Scratch(folder, SUITE.replace("FIRST_LINE", first_line).replace("LOG", repr(str(log))))
        base, _ = (project.commit({"sorter.py": f"VALUE = {value}"}) for value in (1, 2))
        project.json("compare", base, status=1)
        ends = list(map(float, log.read_text().split()))[1::2]
        return statistics.median(later - earlier for earlier, later in pairwise(ends))


def spreads() -> tuple[float, float]:
    """The relative spread among the forks of one parent, and among the parents."""
    outputs = (subprocess.check_output([sys.executable, "-c", PARENT]) for _ in range(PARENTS))
    parents = [list(map(float, output.split())) for output in outputs]
    means = list(map(statistics.mean, parents))
    within = statistics.mean(statistics.stdev(forks) / mean for forks, mean in zip(parents, means, strict=True))
    return within, statistics.stdev(means) / statistics.mean(means)


if __name__ == "__main__":
    print(f"a pair of forks: {seconds_a_pair(''):.2f} s")
    # PyTorch reads this variable as it is imported, so no parent may import it early.
    fresh = seconds_a_pair("os.environ['OMP_NUM_THREADS'] = '1'")
    print(f"a pair of fresh processes: {fresh:.2f} s")
    print("spread among the forks of a parent: {:.1%}; among parents: {:.1%}".format(*spreads()))
