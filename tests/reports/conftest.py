"""What the tests in a browser share."""

import pytest

from support.browser import chromium
from support.report_pages import copied


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield {name: copied(name, folder) for name in ("library", "night")}
