"""Why cases changed that raised no alarm. An alarm shows its own explanation."""

from warpwatch.records import Explanation
from warpwatch.reports.explanations import by_weight
from warpwatch.reports.sections.model import CASE, CELL, Column, Section
from warpwatch.reports.summary import Summary


def _without_an_alarm(summary: Summary) -> list[Explanation]:
    shown = {id(summary.explanation(alarm)) for alarm in summary.open_alarms}
    return by_weight(one for one in summary.explanations if id(one) not in shown and not one.model)


SECTION = Section(
    name="explanations",
    title="Other explanations",
    find=_without_an_alarm,
    columns=(CELL, CASE, Column("Why", lambda one: one.sentence.replace("`", ""))),
)
