"""A user's file as text, however it was saved, and within the limits."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from warpwatch.errors import UsageError

MAX_BYTES = 256 * 2**20
MAX_LINES = 10_000_000

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_BINARIES = {
    b"PK\x03\x04": "a workbook or a ZIP archive. Save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1": "a Parquet file. To join two stores, use `warpwatch store merge`",
}
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[mK]")


class UnknownFormatError(UsageError):
    """Not results at all, as opposed to results with a fault in them."""


@dataclass(frozen=True)
class Source:
    path: Path
    text: str

    @cached_property
    def lines(self) -> list[str]:
        """Without their ends, or the colours of a terminal."""
        return _COLOUR.sub("", self.text).replace("\r\n", "\n").replace("\r", "\n").split("\n")

    def error(self, line: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}: {problem}")


def read_source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_BYTES
            content = b"" if too_large else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if too_large or len(content) > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for one file. Split it.")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise UsageError(f"{path} is longer than the limit of {MAX_LINES:,} lines for one file. Split it.")
    for magic, what in _BINARIES.items():
        if content.startswith(magic):
            raise UnknownFormatError(f"{path} is {what}.")
    text = _decode(path, content).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UsageError(f"{path}, line {line}: a NUL byte, so the file is binary or damaged. Import a text file.")
    if not text.strip():
        raise UnknownFormatError(f"{path} is empty. Check that the benchmark ran to its end.")
    return Source(path, text)


def excerpt(value: object) -> str:
    """A user's value for a message: quoted, short, and with no control characters."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _decode(path: Path, content: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    head = content[:200]
    if encoding is None and head.count(0) > len(head) // 3:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is None:
            return content.decode("cp1252", "replace")  # what Windows saves when it is not told otherwise
        line = content[: error.start].decode(encoding, "ignore").count("\n") + 1
        raise UsageError(f"{path}, line {line}: not valid {encoding}. Save the file again as UTF-8.") from error
