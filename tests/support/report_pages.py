"""HTML reports of stores that the commands wrote, open in Chromium."""

import shutil
from contextlib import contextmanager

from support.browser import visit
from support.projects import REPOSITORY
from support.surface import STORES
from warpwatch.jobs.report import report
from warpwatch.store.tables import Store

# Two nights of bench/explain_edits.py on an H200, without the builds' logs. The second bisects and explains.
GPU_NIGHT = REPOSITORY / "tests/reports/gpu_night"
DESK, PHONE = ({"viewport": {"width": width, "height": 800}} for width in (1440, 390))


def copied(name, folder):
    return Store(shutil.copytree(GPU_NIGHT if name == "night" else STORES / name, folder / name))


@contextmanager
def opened(browser, store, address="", *, latest=False, site_url="", **options):
    """Yields the page, which must ask for nothing and log no error."""
    file = store.path.with_name(f"{store.path.name}{'-latest' * latest}{'-linked' * bool(site_url)}.html")
    if not file.exists():
        file.write_text(report(store, "html", latest=latest, site_url=site_url)[1], encoding="utf-8")
    with visit(browser, f"{file.as_uri()}#{address}", **(DESK | options)) as seen:
        yield seen.page
        assert seen.problems == []


def drawn(graph):
    """The traces of a graph, once Plotly has put its points on the page."""
    graph.scroll_into_view_if_needed()
    graph.locator(".scatterlayer .point").first.wait_for(state="attached")
    return graph.evaluate("element => element.data")


def lines(graph):
    return {trace["label"]: trace for trace in drawn(graph)}


def words(locator):
    return " ".join(locator.inner_text().split())
