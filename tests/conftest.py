import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.forked_cli import Forks
from support.projects import Scratch
from support.seeds import draw_seeds_from, next_seed

collect_ignore = ["suite/host_memory"]  # a project that the tests copy

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# OpenBLAS's idle threads would spin in each of the thousands of processes that the tests start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
Scratch.forks = Forks(next_seed)
gc.set_threshold(50_000)  # as the command line does, whose jobs many tests call in this process


@pytest.fixture(scope="module", autouse=True)
def _collections_pass_over_earlier_files():
    """A collection would take a second to go through all that the earlier files have imported."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    draw_seeds_from(item.nodeid)


def pytest_sessionfinish():
    gc.unfreeze()  # Triton's bindings would report what is frozen as leaked


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("WARPWATCH_TEST_DATA")
    if not folder:
        pytest.skip("set WARPWATCH_TEST_DATA to the folder of public result files and known answers")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _inner_pytest_runs_stand_alone():
    """Tests start pytest themselves, and pytest-benchmark turns itself off where it sees xdist's variables."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("PYTEST_XDIST", "PYTEST_ADDOPTS"))]:
            patch.delenv(name)
        yield
