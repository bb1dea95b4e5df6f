"""Op classes. A case has its inputs, and the builds and rivals that are called on them."""

from collections.abc import Iterator

from warpwatch.worker.cases import Entry, Found
from warpwatch.worker.protocol import Settings


def entries(found: Found, settings: Settings) -> Iterator[Entry]:
    yield from ()
