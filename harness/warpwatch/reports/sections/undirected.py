"""Steps in imported series of which nothing says which way is better."""

from dataclasses import replace

from warpwatch.reports.sections import suspects
from warpwatch.reports.steps import in_order

SECTION = replace(
    suspects.SECTION,
    name="unknown-direction",
    title="Changed, in a direction that is not known",
    lead="Neither their files nor their units say whether higher or lower is better. "
    'Say it under "directions" in the "warpwatch" section of asv.conf.json.',
    find=lambda summary: in_order(summary.undirected),
)
