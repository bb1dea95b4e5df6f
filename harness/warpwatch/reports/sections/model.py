"""How a section describes itself to the renderers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from warpwatch.reports import words
from warpwatch.reports.summary import Summary

# "everywhere" is in all formats and the terminal, "files" is folded away in Markdown and left out of the terminal,
# and "page" is for pictures, which only HTML can show.
Reach = Literal["everywhere", "files", "page"]


class Column(NamedTuple):
    heading: str
    text: Callable[[Any], str]  # of one item, as plain text, which the renderer escapes
    style: Literal["prose", "name", "number", "tag"] = "prose"


CELL = Column("Cell", lambda item: item.cell, "name")
CASE = Column("Case", words.subject, "name")


@dataclass(frozen=True, kw_only=True)
class Section:
    """A table. To draw it another way in HTML, add the template html/sections/NAME.html."""

    name: str  # its anchor in the page
    title: str
    lead: str = ""
    find: Callable[[Summary], Sequence[Any]]  # an item belongs to its `cell` or `cells`, if it has them
    columns: Sequence[Column] = ()
    reach: Reach = "everywhere"

    def texts(self, item: Any) -> list[str]:
        return [column.text(item) for column in self.columns]

    def line(self, item: Any) -> str:
        return "  ".join(filter(None, self.texts(item)))
