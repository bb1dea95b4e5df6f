import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("WARPWATCH_TEST_DATA")
    if not folder:
        pytest.skip("set WARPWATCH_TEST_DATA to the folder of public result files and known answers")
    return Path(folder)
