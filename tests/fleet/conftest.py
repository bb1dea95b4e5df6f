import pytest

from support.fleets import Fleet, can_isolate


@pytest.fixture(scope="session")
def isolation():
    if not can_isolate():
        pytest.skip("needs a network namespace: unshare, nsenter and ip")


@pytest.fixture
def fleet(isolation, tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        yield fleet
