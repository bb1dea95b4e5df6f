"""Writes results as CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, TextIO

from warpwatch.formats.writers import FileWriter
from warpwatch.formats.writers.json_ import json_ready
from warpwatch.records import Result

TEXT_MARK = "'"
# What a spreadsheet would take for a formula, and what an import would not give back as it was.
_NEEDS_MARK = re.compile("[-=+@\uff1d\uff0b\uff0d\uff20'\\s]|.*\\s\\Z", re.DOTALL)


def write_csv(results: Iterable[Result], out: TextIO) -> None:
    """Write a header and a row for each result. `out` must not translate line ends."""
    writer = csv.writer(out)
    writer.writerow(field.name for field in fields(Result))
    writer.writerows(map(_cell, json_ready(result).values()) for result in results)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return TEXT_MARK + value if _NEEDS_MARK.match(value) else value
    if isinstance(value, list):
        return json.dumps(value) if value else ""
    return json.dumps(value) if isinstance(value, bool) else value


WRITER = FileWriter(lambda results, _, out: write_csv(results, out))
