"""A preprocessed translation unit: finding things in it, and editing it without moving any line."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

RUNTIME = "::warpwatch_emulator::"

_NOT_CODE = re.compile(
    r"""\n\#[^\n]*
      | R"(?P<fence>[^\s()\\"]{0,16})\((?s:.*?)\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*"
      | '(?:(?<!\w')|(?<=\W[LuU]')|(?<=\Wu8'))(?:[^'\\\n]|\\.)+'""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\n#[^\n]*")
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)"', re.MULTILINE)
_SYSTEM_FILE = re.compile(r"/usr/(?:include|lib)|<|.*/emulator/include/|.*/include/c\+\+/|.*/sysroot/")
_BRACKET = re.compile(r"[(){}\[\]]")
_CONTROL = re.compile(r"(if|for|while|switch)\s*(?:constexpr\s*)?\(")
_ELSE = re.compile(r"\s*else\b")
_DO = re.compile(r"do\b")
_VISIBLE = re.compile(r"\S|\Z")


class SourceError(Exception):
    """A mistake in the user's source, worded as a compiler would."""


def lacking(feature: str) -> str:
    return (
        f"the emulator lacks {feature}. "
        "Give the code a portable path under #ifdef __WARPWATCH_EMULATOR__, or leave the emulated cells out."
    )


def _blank(match: re.Match[str]) -> str:
    found = match[0]
    return "\n" + " " * (len(found) - 1) if found[0] == "\n" else '"' + " " * (len(found) - 2) + '"'


class Unit:
    def __init__(self, text: str) -> None:
        self.text = text
        self.code = _NOT_CODE.sub(_blank, "\n" + text)[1:]
        """The text with directives and the insides of literals blanked, at the same offsets."""
        self._edits: list[tuple[int, int, str]] = []

    def words(self, pattern: str, start: int = 0, end: int | None = None) -> Iterator[re.Match[str]]:
        """Yields the matches that begin a word. A leading \\b would do the same, but makes `re` search slowly."""
        for match in re.compile(pattern).finditer(self.code, start, len(self.code) if end is None else end):
            before = self.code[match.start() - 1]
            if not (before.isalnum() or before == "_"):
                yield match

    @cached_property
    def _partners(self) -> dict[int, int]:
        partners, opened = {}, []
        for bracket in _BRACKET.finditer(self.code):
            if bracket[0] in "({[":
                opened.append(bracket.start())
            elif opened:
                start = opened.pop()
                partners[start], partners[bracket.start()] = bracket.start(), start
        return partners

    def partner(self, bracket: int) -> int:
        if bracket not in self._partners:
            raise self.error(bracket, f"unmatched {self.code[bracket : bracket + 1]!r}")
        return self._partners[bracket]

    def following(self, offset: int) -> int:
        """Returns the offset of the first visible character at or after `offset`."""
        match = _VISIBLE.search(self.code, offset)
        return match.start() if match else len(self.code)

    def preceding(self, offset: int) -> int:
        """Returns the offset of the last visible character before `offset`."""
        offset -= 1
        while offset > 0 and self.code[offset].isspace():
            offset -= 1
        return offset

    def word_ending_at(self, last: int) -> str:
        start = last + 1
        while start > 0 and (self.code[start - 1].isalnum() or self.code[start - 1] == "_"):
            start -= 1
        return self.code[start : last + 1]

    def next_of(self, characters: str, offset: int) -> int:
        """Returns the offset of the next of `characters` outside brackets, or of the enclosing closing bracket."""
        while offset < len(self.code) - 1:
            character = self.code[offset]
            if character in characters or character in ")}]":
                break
            offset = (self.partner(offset) if character in "({[" else offset) + 1
        return min(offset, len(self.code) - 1)

    def statement_start(self, offset: int) -> int:
        while offset > 0 and self.code[offset - 1] not in ";{}":
            offset -= 1
        return self.following(offset)

    def statement_end(self, offset: int) -> int:
        """Returns the offset of the last character of the statement that begins at `offset`."""
        while self.code.startswith("[[", offset := self.following(offset)):
            offset = self.partner(offset) + 1
        if self.code[offset : offset + 1] == "{":
            return self.partner(offset)
        if control := _CONTROL.match(self.code, offset):
            end = self.statement_end(self.partner(control.end() - 1) + 1)
            otherwise = _ELSE.match(self.code, end + 1) if control[1] == "if" else None
            return self.statement_end(otherwise.end()) if otherwise else end
        if _DO.match(self.code, offset):
            offset = self.statement_end(offset + len("do")) + 1
        return self.next_of(";", offset)

    def loops(self, brace: int) -> dict[int, int]:
        """Maps the offset of each loop's keyword within these braces to the offset of its body."""
        loops, ends_of_do = {}, set()
        for loop in self.words(r"(?:for|while)\s*\(|do\b", brace, self.partner(brace)):
            if loop[0] == "do":
                loops[loop.start()] = loop.end()
                ends_of_do.add(self.following(self.statement_end(loop.end()) + 1))
            elif loop.start() not in ends_of_do:
                loops[loop.start()] = self.partner(loop.end() - 1) + 1
        return loops

    def labels(self, start: int, end: int) -> list[str]:
        """Returns the labels in a stretch that some `goto` names."""
        return [name for name in self._goto_targets if any(self.words(rf"{name}\s*:(?!:)", start, end))]

    @cached_property
    def _goto_targets(self) -> list[str]:
        return sorted(set(re.findall(r"\bgoto\s+(\w+)", self.own_code)))

    def enclosing_brace(self, offset: int) -> int | None:
        index = bisect_right(self._braces, offset - 1)
        while index and self.code[brace := self._braces[index - 1]] == "}":
            index = bisect_right(self._braces, self.partner(brace) - 1)
        return self._braces[index - 1] if index else None

    @cached_property
    def _braces(self) -> list[int]:
        return [brace.start() for brace in re.finditer("[{}]", self.code)]

    def is_at_namespace_scope(self, offset: int) -> bool:
        brace = self.enclosing_brace(offset)
        head = "namespace" if brace is None else self.code[self.statement_start(brace) : brace]
        return bool(re.search(r'\bnamespace\b|extern\s*" *"\s*$', head))

    @cached_property
    def _markers(self) -> list[re.Match[str]]:
        return list(_LINE_MARKER.finditer(self.text))

    @staticmethod
    def own_files(text: str) -> set[str]:
        """Returns the files of a preprocessed text that are neither the system's nor the emulator's."""
        return {name for _, name in _LINE_MARKER.findall(text) if not _SYSTEM_FILE.match(name)}

    @cached_property
    def own_stretches(self) -> list[tuple[int, int]]:
        """Where the text of the project's own files starts and ends."""
        own, ends = self.own_files(self.text), [*(marker.start() for marker in self._markers[1:]), len(self.text)]
        return [(marker.start(), end) for marker, end in zip(self._markers, ends, strict=False) if marker[2] in own]

    @cached_property
    def own_code(self) -> str:
        return "".join(self.code[start:end] for start, end in self.own_stretches)

    def one_line(self, start: int, end: int) -> str:
        return _DIRECTIVE.sub(" ", self.text[start:end]).replace("\n", " ")

    def place(self, offset: int) -> str:
        """Returns the `file:line` in the user's source that the offset comes from."""
        count = bisect_right(self._markers, offset, key=re.Match.end)
        if not count:
            return "<source>:1"
        last = self._markers[count - 1]
        return f"{last[2]}:{int(last[1]) + self.text.count(chr(10), last.end(), offset + 1) - 1}"

    def line_marker(self, offset: int) -> str:
        """Returns a directive that gives what follows it the place of this offset."""
        file, _, line = self.place(offset).rpartition(":")
        return f'\n# {line} "{file}"\n'

    def error(self, offset: int, message: str) -> SourceError:
        return SourceError(f"{self.place(offset)}: error: {message}")

    def insert(self, offset: int, text: str) -> None:
        self._edits.append((offset, offset, text))

    def replace(self, start: int, end: int, text: str = "") -> None:
        line_breaks = "".join(re.findall(r"\n(?:#[^\n]*)?", self.text[start:end]))
        self._edits.append((start, end, text + line_breaks if line_breaks else text.ljust(end - start)))

    def substitute(self, start: int, end: int, text: str) -> None:
        """Replaces a stretch with text that has lines and line markers of its own."""
        self._edits.append((start, end, text + self.line_marker(end - 1)))

    def drop_directive(self, start: int, end: int) -> None:
        self._edits.append((start, end, ""))

    def edited(self) -> str:
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            if start >= done:  # An edit inside a replaced stretch has gone with it.
                pieces += [self.text[done:start], text]
                done = end
        return "".join([*pieces, self.text[done:]])
