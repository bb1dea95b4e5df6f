"""The cost of scheduling: a build and a measurement for each cell, on simulated hosts whose tasks only sleep.

Usage: python bench/fleet_scaling.py [--hosts 64] [--cells 1000] [--seconds 5]

The scheduler, the agents, the client, the store and what travels are real. All run in a network namespace of their own.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fleets import ADDRESS, Fleet, wait_for
from support.projects import Scratch
from warpwatch.builds.build import Build
from warpwatch.builds.toolchain import Toolchain
from warpwatch.fleet.agent import Agent, configure_dask
from warpwatch.fleet.connection import LOOPBACK, Connection
from warpwatch.fleet.executor import FleetExecutor
from warpwatch.fleet.host_job import HostJob, ReportingMachine
from warpwatch.fleet.offer import Offer
from warpwatch.jobs.run import run
from warpwatch.measure.request import Request
from warpwatch.project.config import cache_folder, load_project
from warpwatch.records import Result
from warpwatch.runtime.gpus import Gpu
from warpwatch.store.tables import Store

PROCESSES = 4  # among which the agents are shared
ROWS_A_CELL = 20
TARGET = 0.9


def be_hosts(options: argparse.Namespace) -> None:
    class SleepingMachine(ReportingMachine):
        def toolchain(self, cell):
            return Toolchain("simulated", "", {})

        def build(self, cell, source):
            folder = Path(tempfile.mkdtemp(dir=cache_folder() / "scratch"))
            (folder / "out").mkdir()
            (folder / "out/libk.so").write_bytes(os.urandom(100_000))
            time.sleep(options.seconds)
            return Build(cell=cell, commit=source.commit, dirty=False, status="ok", compiler="simulated", folder=folder)

        def measure(self, builds, request):
            (build,) = builds
            assert (build.products / "libk.so").exists()
            time.sleep(options.seconds)
            about = {"commit": build.commit, "cell": build.cell.name, "mode": "device", "metric": "time", "value": 1.0}
            return (Result(**about, benchmark=f"b{number}", samples=(1.0,) * 10) for number in range(ROWS_A_CELL))

    class SleepingHostJob(HostJob):
        machine_type = SleepingMachine

    async def work() -> None:
        gpu = Gpu(vendor="nvidia", arch="sm_90", model="simulated", uuid="")
        names = [f"host-{number:03}" for number in range(options.share, options.hosts, PROCESSES)]
        agents = [Agent(Offer(name=name, slots=1, gpus=(gpu,)), SleepingHostJob) for name in names]
        connection, stop = Connection(scheduler=ADDRESS, wait=300), asyncio.Event()
        await asyncio.gather(*(agent.work(connection, LOOPBACK, stop, print) for agent in agents))

    configure_dask()
    asyncio.run(work())


def be_client(options: argparse.Namespace) -> None:
    project, loads = load_project(), [os.getloadavg()[0]]
    started, cpu = time.monotonic(), time.process_time()
    with FleetExecutor(project, Connection(scheduler=ADDRESS), print) as executor:
        outcome = run(executor, Store(project.store), "HEAD", None, Request())
    seconds = time.monotonic() - started
    assert len(outcome.results) == len(Store(project.store).read("results")) == options.cells * ROWS_A_CELL
    speedup = 2 * options.cells * options.seconds / seconds
    print(f"{2 * options.cells:,} tasks of {options.seconds:g} s on {options.hosts} hosts took {seconds:.1f} s")
    print(f"speed-up {speedup:.1f}, {speedup / options.hosts:.1%} of the ideal; the target is {TARGET:.0%}")
    print(f"the client used {time.process_time() - cpu:.0f} s of CPU")
    print(f"load average on {os.cpu_count()} cores: {loads[0]:.1f} before, {os.getloadavg()[0]:.1f} after")
    sys.exit(speedup / options.hosts < TARGET)


def main(options: argparse.Namespace, folder: Path) -> int:
    table = '[toolchains.t{}]\nbackend = "cuda"\narchs = ["sm_90"]\n'
    project = Scratch(folder, matrix="".join(map(table.format, range(options.cells))))
    project.commit()
    with Fleet(folder / "fleet") as fleet:
        fleet.stock_scheduler()
        script = ["-u", Path(__file__).absolute(), *sys.argv[1:]]
        names = [f"hosts-{share}" for share in range(PROCESSES)]
        for share, name in enumerate(names):
            env = {**os.environ, "WARPWATCH_CACHE": str(folder / name), "TMPDIR": str(folder)}
            fleet.start(name, *script, "--share", share, env=env)
        wait_for(lambda: sum(fleet.log(name).count("has joined") for name in names) == options.hosts, 300)
        status = fleet.start("client", *script, "--client", env=project.env, cwd=project.root).wait()
        print(fleet.log("client"), end="")
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=64)
    parser.add_argument("--cells", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--share", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--client", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.share is not None:
        be_hosts(arguments)
    elif arguments.client:
        be_client(arguments)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(main(arguments, Path(scratch)))
