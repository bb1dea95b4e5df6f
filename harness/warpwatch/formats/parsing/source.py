"""The text of a file that is being imported, and errors that name a line of it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpwatch.decoding import decode, read_bytes
from warpwatch.errors import UsageError

MAX_BYTES = 256 * 2**20
MAX_LINES = 10_000_000

_BINARIES = {
    b"PK\x03\x04": "a workbook or a ZIP archive. Save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1": "a Parquet file. To join two stores, use `warpwatch store merge`",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[mK]")


class UnknownFormatError(UsageError):
    """The file holds no results at all, so the import of a folder may pass over it."""


@dataclass(frozen=True)
class Source:
    path: Path
    text: str

    @property
    def plain_text(self) -> str:
        """The text without a terminal's colour codes."""
        return _COLOUR.sub("", self.text)

    @cached_property
    def lines(self) -> list[str]:
        """The file's lines, without line ends or a terminal's colour codes."""
        return self.plain_text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def error(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}: {problem}")


def read_source(path: Path) -> Source:
    """Read a file to import, and refuse one that is too large, binary or empty."""
    content = read_bytes(path, MAX_BYTES, f"{MAX_BYTES >> 20} MiB for one file. Split it.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise UsageError(f"{path} is longer than the limit of {MAX_LINES:,} lines for one file. Split it.")
    for magic, what in _BINARIES.items():
        if content.startswith(magic):
            raise UnknownFormatError(f"{path} is {what}.")
    text = decode(path, content).rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{path}, line {line}: a NUL byte, so the file is binary or damaged. Import text in UTF-8.")
    if not text.strip():
        raise UnknownFormatError(f"{path} is empty. Check that the benchmark ran to its end.")
    return Source(path, text)


def excerpt(value: object) -> str:
    """Quote a user's value for a message, shortened and with its control characters escaped."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
