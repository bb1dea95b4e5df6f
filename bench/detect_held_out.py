"""F1 and false alarms of the commands, on real asv noise with steps multiplied in.

    python bench/detect_held_out.py RESULTS... [--length 100] [--most 600] [--seed 0]

Each RESULTS is a project's folder of asv results, which has a folder for each machine. A project's stretches go into a
store of their own for `warpwatch regressions`, and into two tables for `warpwatch detect`: one names the machines, and
the other has neither machines nor commits. A figure is held out only if no default was chosen on those projects.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from detect_accuracy import DETECTORS, Tally, tally
from detect_labelling import calm_stretches, labelled

from warpwatch.records import Commit, Result
from warpwatch.store.tables import Store

COLUMNS = ("regressions", "and its notes", "detect, machines", "detect, none", "asv")


def printed(folder, *arguments):
    command = [sys.executable, "-m", "warpwatch", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def by_regressions(folder, stretches):
    """The steps that are put down to a commit; and all of them, with those that are shown as the machine's."""
    dates = {name: datetime.fromtimestamp(date / 1000, UTC) for one in stretches for date, name in one.commits}
    rows = [Commit(commit=name, date=date) for name, date in dates.items()]
    for number, one in enumerate(stretches):
        names = {"cell": f"{one.machine}/{one.environment}", "host": one.machine, "benchmark": one.benchmark}
        rows += (
            Result(commit=name, value=value, case=str(number), mode="host", metric="time", unit="s", **names)
            for (_, name), value in zip(one.commits, one.values.tolist(), strict=True)
        )
    Store(folder / "store").append(rows)
    order = {name: place for place, name in enumerate(sorted(dates, key=dates.get))}
    blamed, every = defaultdict(list), defaultdict(list)
    for change in printed(folder, "regressions", "--store", "store")["changes"]:
        number = int(change["case"])
        position = sum(order[name] < order[change["commit"]] for _, name in stretches[number].commits)
        if change["state"] != "suspect":
            every[number].append(position)
            if change["cause"] != "device":
                blamed[number].append(position)
    return blamed, every


def by_detect(folder, stretches, *, machines):
    order = {commit: place for place, commit in enumerate(sorted({at for one in stretches for at in one.commits}))}
    places = [[order[at] for at in one.commits] if machines else range(len(one.commits)) for one in stretches]
    with (folder / "table.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["series", "position", "value", *["machine"] * machines])
        for number, one in enumerate(stretches):
            machine = [f"{one.machine}/{one.environment}"] * machines
            table.writerows([number, *point, *machine] for point in zip(places[number], one.values, strict=True))
    found = defaultdict(list)
    for change in printed(folder, "detect", "table.csv")["changes"]:
        number = int(change["series"])
        found[number].append(places[number].index(change["position"]))
    return found


def tallies(stretches):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = [
            *by_regressions(folder, stretches),
            *(by_detect(folder, stretches, machines=on) for on in (True, False)),
        ]
    found.append([DETECTORS["asv"](one.values) for one in stretches])
    return [
        sum((tally(each[number], one.positions, len(one.values)) for number, one in enumerate(stretches)), Tally())
        for each in found
    ]


def show(title, count, cells):
    print(f"{title[-30:]:32}{count:<8}" + "".join(f"{cell!s:18}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--length", type=int, default=100, help="points in a stretch")
    parser.add_argument("--most", type=int, default=600, help="stretches from one project")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    show("F1 (false alarms per 1,000)", "series", COLUMNS)
    count, totals = 0, [Tally()] * len(COLUMNS)
    for folder in options.results:
        stretches = labelled(calm_stretches(folder, options.length), options.most, options.seed)
        own = tallies(stretches) if stretches else [Tally()] * len(COLUMNS)
        show(str(folder), len(stretches), own)
        count, totals = count + len(stretches), [total + one for total, one in zip(totals, own, strict=True)]
    show("all", count, totals)
    print(f"\nregressions: {totals[0]!r}")


if __name__ == "__main__":
    main()
