"""Our speed against each rival's."""

import math

from warpwatch.reports.sections.model import Section

SECTION = Section(
    name="rivals",
    title="Against rivals",
    lead="The rival's time over ours, from paired launches. Above 1× we are faster.",
    find=lambda summary: [r for r in summary.results if r.rival and r.status == "ok" and 0 < (r.value or 0) < math.inf],
    reach="page",
)
