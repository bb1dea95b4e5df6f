"""Reads a JSON file, and names the line of any fault in its syntax or its structure."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import getitem
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from warpwatch.errors import UsageError
from warpwatch.formats.parsing.source import Source, excerpt

T = TypeVar("T")
Place = Sequence[str | int]
# Checking stops at the first bad item: a list of a million would otherwise make a million errors.
Items = Annotated[list[T], Field(fail_fast=True)]

TOO_DEEP = "this JSON is nested far beyond the limit of 64 levels. Flatten it."

_START = re.compile(r'\s*+(?:(?:```|//|#)[^\r\n]*+\s*+)*+(?=\{|\[\s*+(?:[\[{\]"]|$))')
# A program may print a banner before its results.
_AFTER_BANNER = re.compile(r'^(?=\{\s*+"(?:context|meta|devices|machine_info)")', re.MULTILINE)
# Older Google Benchmark prints these as C does.
_BARE_NUMBER = re.compile(r'(?<=": )-?(?:nan|inf)(?=,?\r?$)', re.MULTILINE)
_PUNCTUATION = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_adapter = cache(TypeAdapter)


@dataclass(frozen=True)
class Document:
    source: Source
    start: int
    data: Any

    def has(self, *place: str | int) -> bool:
        """Tell whether the document has a value at `place`, which is a path of keys and indices."""
        try:
            reduce(getitem, place, self.data)
        except (LookupError, TypeError):
            return False
        return True

    def parse(self, shape: type[T], *place: str | int) -> T:
        """Check the part of the document at `place` against a type, and return it as that type."""
        try:
            return validated(shape, reduce(getitem, place, self.data))
        except ValidationError as error:
            fault = error.errors()[0]
            given = "" if fault["type"] == "missing" else f", not {excerpt(fault['input'])}"
            raise self.error([*place, *fault["loc"]], f"{fault['msg']}{given}. Correct or remove it.") from error

    def error(self, place: Place, problem: str) -> UsageError:
        line = self.source.text.count("\n", 0, self._offset(place)) + 1
        name = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place).lstrip(".")
        return self.source.error(line, f"{name}: {problem}")

    def _offset(self, place: Place) -> int:
        """Find where the value at `place` starts in the text, or else the nearest value that encloses it."""
        text, offset = self.source.text, self.start
        for step in place:
            child = _child(text, offset, step) if text[offset] in "[{" else None
            if child is None:
                break
            offset = child
        return offset


def validated(shape: type[T], data: Any) -> T:
    adapter: TypeAdapter[T] = _adapter(shape)  # type: ignore[arg-type]
    return adapter.validate_python(data)


def read_document(source: Source) -> Document | None:
    """Parse the file's JSON, or return None if it is not JSON at all."""
    match = _START.match(source.text) or _AFTER_BANNER.search(source.text)
    return document_at(source, match.end()) if match else None


def document_at(source: Source, start: int) -> Document:
    """Parse the JSON that starts at an offset in the file's text."""
    source = Source(source.path, _BARE_NUMBER.sub("NaN", source.text))
    try:
        data, end = _DECODER.raw_decode(source.text, start)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(source.text.rstrip()) or error.msg.startswith("Unterminated")
        fix = "The file is cut short: run the benchmark again" if cut else "Correct it"
        raise source.error(error.lineno, f"not valid JSON ({error.msg.removesuffix(' at')}). {fix}.") from error
    except RecursionError:
        line = source.text.count("\n", 0, start) + 1
        raise source.error(line, TOO_DEEP) from None
    except ValueError as error:
        raise UsageError(f"{source.path} holds a number of thousands of digits. Correct it.") from error
    if more := re.compile(r'\s*+[,\]}]|\s*+\[\s*+\{|[^{]*+\{(?=\s*+")').match(source.text, end):
        line = source.text.count("\n", 0, more.end()) + 1
        raise source.error(line, "more JSON follows the document's end. Keep one document in each file.")
    return Document(source, start, data)


def _child(text: str, container: int, step: str | int) -> int | None:
    def skip(offset: int) -> int:
        match = _PUNCTUATION.match(text, offset)
        return match.end() if match else offset

    offset, index = skip(container + 1), 0
    while text[offset] not in "]}":
        key = index
        if text[container] == "{":
            key, offset = _DECODER.raw_decode(text, offset)
            offset = skip(offset)
        if key == step:
            return offset
        offset, index = skip(_DECODER.raw_decode(text, offset)[1]), index + 1
    return None
