"""What the cells of one column look like, and whether the table needs them to tell its rows apart."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from warpwatch.formats.parsing.delimited import Table
from warpwatch.formats.parsing.numbers import is_blank, is_number
from warpwatch.formats.parsing.units import Unit, split_cell

_SAMPLE = 2000
_WHOLE = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019\u00a0\u202f]\d{{3}})+)([{mark}]0*)?|\d[eE]\+?\d+|\d+,0+"
    )
    for mark, group in ((".", ","), (",", "."))
}


class Cells:
    def __init__(self, table: Table, index: int) -> None:
        self._table, self._index = table, index
        self.count = len(table.rows)
        self.distinct = {cell for cell in {row.cells[index] for row in table.rows} if not is_blank(cell)}
        # The form of a long column shows in a part of it.
        self._sample = sorted(self.distinct)[:: len(self.distinct) // _SAMPLE + 1]

    @cached_property
    def numbers(self) -> list[str]:
        """The distinct numbers, without their units and without signs such as % and ±."""
        bare = (split_cell(cell)[0].lstrip("±<>~ ").rstrip("%x× ") for cell in self._sample)
        return list(filter(is_number, bare))

    @property
    def are_numbers(self) -> bool:
        """Whether most are numbers. A few may be words such as OOM."""
        return 2 * len(self.numbers) >= len(self._sample)

    @cached_property
    def have_fractions(self) -> bool:
        whole = _WHOLE["," if self._table.delimiter == ";" else "."]
        return self.are_numbers and not all(map(whole.fullmatch, self.numbers))

    @property
    def are_round(self) -> bool:
        """Whether they look chosen, as 0.5 and 0.125 do, and not measured."""
        digits = (re.sub(r"\D|[eE].*", "", number).strip("0") for number in self.numbers)
        return all(len(short) <= 2 or short in ("125", "375", "625", "875") for short in digits)

    @property
    def are_shares(self) -> bool:
        return self.are_numbers and any(cell.endswith(("%", "x", "×")) for cell in self._sample)

    @property
    def are_moments(self) -> bool:
        return bool(self.distinct) and all(re.match(r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d", c) for c in self.distinct)

    @cached_property
    def unit(self) -> Unit | None:
        """A unit that the cells themselves state, as in `1.5 ms`."""
        units = (split_cell(cell)[1] for cell in self._sample)
        return next(filter(None, units), None) if self.are_numbers else None

    def tell_rows_apart(self, others: Collection[int]) -> bool:
        """Whether some rows agree in the columns `others` and differ in this one."""
        others = [index for index in others if index != self._index]
        return self._kinds_of_row([*others, self._index]) > self._kinds_of_row(others)

    def _kinds_of_row(self, indices: Sequence[int]) -> int:
        return len({tuple(row.cells[index] for index in indices) for row in self._table.rows})
