"""Reads a user's text file, in whichever of the supported encodings it was saved."""

import json
from pathlib import Path

from warpwatch.errors import UsageError, explaining


def read_bytes(path: Path, limit: int, too_large: str) -> bytes:
    """Read a file of at most `limit` bytes. `too_large` tells the user what to do about a longer one."""
    with explaining(f"Cannot read {path}", "Check the path."), path.open("rb") as file:
        # A pipe has no size, so the read is bounded too.
        if path.stat().st_size <= limit and len(content := file.read(limit + 1)) <= limit:
            return content
    raise UsageError(f"{path} is larger than the limit of {too_large}")


def decode(path: Path, content: bytes) -> str:
    """Turn UTF-8, UTF-16, UTF-32 or Windows-1252 into text, with or without a byte-order mark."""
    # This goes by the first four bytes. Statistical detectors misread short files and tables of numbers.
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        if encoding == "utf-8":
            return content.decode("cp1252", "replace")
        line = content[: error.start].decode(encoding, "ignore").count("\n") + 1
        raise UsageError(f"{path}, line {line}: not valid {encoding}. Save the file again as UTF-8.") from error
