"""Our bisection search and the real `asv find`, on a simulated machine and 128 commits.

python bench/bisect_simulation.py [--trials 1000] [--predictions]

--predictions holds the search with a right, a wrong and no prediction against each other instead.
"""

import argparse
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from asv.commands import find

from warpwatch.analysis.bisection.search import find_culprit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.simulated_machine import SimulatedMachine, SimulatedModel, stepped

COMMITS = 128
SCENARIOS = {
    "5% step, 2% noise": (1.05, {"noise": 0.02}),
    "and 0.5% wander": (1.05, {"noise": 0.02, "wander": 0.005}),
    "and a tenth 1.5 times slow": (1.05, {"noise": 0.02, "wander": 0.005, "slow_share": 0.1}),
    "no step, 2% noise, wander": (1.0, {"noise": 0.02, "wander": 0.005}),
}
PREDICTED_SCENARIOS = {
    "20% step, 0.3% noise": (1.2, {"noise": 0.003}),
    "5% step, 0.3% noise": (1.05, {"noise": 0.003}),
    "5% step, 2% noise, wander": (1.05, {"noise": 0.02, "wander": 0.005}),
}


class AsvWorld:
    """Stands in for the repository, environment, results and log that `asv find` uses, leaving it only its search."""

    python = name = project = results_dir = ""
    requirements = env_vars = {}
    errcode = {"time_it": 0}

    def __init__(self, machine):
        self._machine, self._installed = machine, ""
        self.measurements, self.last_message = 0, ""

    def _nothing(self, *arguments, **options):
        return self

    pull = save = get_date = load = __enter__ = indent = _nothing

    def __exit__(self, *error):
        return False

    def info(self, message):
        self.last_message = message

    def get_hashes_from_range(self, _):
        return self._machine.commits[::-1]

    def get_decorated_hash(self, commit, _):
        return commit

    def install_project(self, conf, repo, commit):
        self._installed = commit

    def get_result_value(self, *_):
        self.measurements += 1
        return [self._machine.time(self._installed)]

    def run(self, **_):
        return [self]

    def discover(self, *_, **__):
        return {"time_it": {"type": "time", "params": []}}


def asv_find(machine):
    world = AsvWorld(machine)
    objects = dict.fromkeys(("Machine", "Setup", "Benchmarks", "log"), world)
    functions = dict.fromkeys(("get_repo", "Results", "run_benchmarks"), lambda *_, **__: world)
    with mock.patch.multiple(find, **objects, **functions):
        find.Find.run(world, "range", "time_it", skip_save=True)
    return world.last_message.split()[-1], world.measurements


def warpwatch_bisect(machine):
    finding = find_culprit(machine.commits, machine)
    return finding.commit, finding.measurements


def predictions(culprits):
    print(f"{'':28}{'prediction':12}{'right':>7}{'innocent blamed':>17}{'measurements':>14}{'commits timed':>15}")
    offsets = np.random.default_rng(1).integers(1, COMMITS - 1, len(culprits))
    innocents = (1 + (np.array(culprits) - 1 + offsets) % (COMMITS - 1)).tolist()
    for title, (ratio, noise) in PREDICTED_SCENARIOS.items():
        for kind, nominees in (("none", [None] * len(culprits)), ("right", culprits), ("wrong", innocents)):
            trials = []
            for trial, (culprit, nominee) in enumerate(zip(culprits, nominees, strict=True)):
                machine = SimulatedMachine(stepped(COMMITS, (culprit, ratio)), seed=10_000 + trial, **noise)
                model = SimulatedModel(stepped(COMMITS, *([(nominee, ratio)] if nominee else [])))
                found = find_culprit(machine.commits, machine, nominate=model)
                is_right, timed = found.commit == f"c{culprit}", {commit for pair in machine.asked for commit in pair}
                trials.append((is_right, bool(found.commit) and not is_right, found.measurements, len(timed)))
            right, innocent, measurements, timed = np.mean(trials, axis=0)
            print(f"{title:28}{kind:12}{right:7.1%}{innocent:17.1%}{measurements:14.1f}{timed:15.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--predictions", action="store_true")
    arguments = parser.parse_args()
    culprits = np.random.default_rng(0).integers(1, COMMITS, arguments.trials).tolist()
    if arguments.predictions:
        predictions(culprits)
        return
    print(f"{'':28}{'':11}{'right':>7}{'innocent blamed':>17}{'median measurements':>21}")
    for title, (ratio, noise) in SCENARIOS.items():
        for tool, search in (("warpwatch", warpwatch_bisect), ("asv find", asv_find)):
            truths = [f"c{culprit}" if ratio != 1 else "" for culprit in culprits]
            machines = (
                SimulatedMachine(stepped(COMMITS, (culprit, ratio)), seed=10_000 + trial, **noise)
                for trial, culprit in enumerate(culprits)
            )
            named, measurements = zip(*map(search, machines), strict=True)
            right = np.array(named) == truths
            innocent = ~right & (np.array(named) != "")
            print(f"{title:28}{tool:11}{right.mean():7.1%}{innocent.mean():17.1%}{np.median(measurements):21.0f}")


if __name__ == "__main__":
    main()
