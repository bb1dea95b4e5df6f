"""Splits PTX into tokens, and reads its constant expressions."""

import math
import operator
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from warpwatch.emulator.ptx.syntax import Number, PtxError

_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING = r'"[^"\n]*"'
_FLOAT = r"\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+"
_TOKEN = re.compile(rf"\s*(?:{_COMMENT}|({_FLOAT}|%?[$.\w]+(?:::[.\w]+)*|{_STRING}|<<|>>|\S|\Z))", re.ASCII)
_BRACE = re.compile(rf"[{{}}]|{_COMMENT}|{_STRING}")
_NAME = re.compile(r"[%$A-Za-z_][$.\w]*", re.ASCII)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|0[0-7]{0,24}|[1-9][0-9]{0,20})U?")
_FLOAT_BITS = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DEEPEST = 60
_OPERATORS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << (b & 63)),
    ">>": (4, lambda a, b: a >> (b & 63)),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)),
    "%": (6, lambda a, b: a % 2**64 % (b % 2**64)),
}


class Tokens:
    """`token` is the next one, and is empty at the end."""

    def __init__(self, text: str, position: int = 0) -> None:
        self._text, self._end, self._depth = text, position, 0
        self.token, self.position = "", position
        self.take()

    def take(self) -> str:
        taken = self.token
        while (match := _TOKEN.match(self._text, self._end)) and match[1] is None:
            self._end = match.end()
        assert match
        self.token, self.position, self._end = match[1], match.start(1), match.end()
        return taken

    def error(self, problem: str) -> PtxError:
        return PtxError(self._text.count("\n", 0, self.position) + 1, problem)

    def unexpected(self, wanted: str) -> PtxError:
        return self.error(f"expected {wanted}, and found {ascii(self.token[:40]) if self.token else 'the end'}")

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    @property
    def at_name(self) -> bool:
        return _NAME.fullmatch(self.token) is not None

    def name(self) -> str:
        if not self.at_name:
            raise self.unexpected("a name")
        return self.take()

    def skip_braces(self) -> None:
        depth = 0
        for match in _BRACE.finditer(self._text, self.position):
            depth += (match[0] == "{") - (match[0] == "}")
            if not depth:
                self._end = match.end()
                self.take()
                return
        raise self.error("this brace is never closed")

    def skip_past(self, last: str) -> None:
        while not self.accept(last):
            if not self.token:
                raise self.unexpected(repr(last))
            self.skip_braces() if self.token == "{" else self.take()

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise self.error(f"this is nested more than {_DEEPEST} deep")
        yield
        self._depth -= 1

    def count(self, most: int = 2**40) -> int:
        """Reads one literal that cannot be negative."""
        if not _INTEGER.fullmatch(self.token) or (value := _integer(self.token)) > most:
            raise self.unexpected(f"a whole number up to {most}")
        self.take()
        return value

    def integer(self) -> int:
        number = self.number()
        if number.float_bits:
            raise self.error("expected a whole number, and found a float")
        return number.value

    def number(self, binding: int = 0) -> Number:
        left = self._term()
        while not left.float_bits and self.token in _OPERATORS and _OPERATORS[self.token][0] > binding:
            sign = self.take()
            right = self.number(_OPERATORS[sign][0])
            if right.float_bits or (sign in "/%" and not right.value):
                raise self.error(f"cannot work out the constant expression with {sign}")
            left = Number(_signed(_OPERATORS[sign][1](left.value, right.value)))
        return left

    def _term(self) -> Number:
        token = self.token
        if _INTEGER.fullmatch(token):
            return Number(_signed(_integer(self.take())))
        if _FLOAT_BITS.fullmatch(token):
            return Number(int(self.take()[2:], 16), 32 if len(token) == 10 else 64)
        if re.fullmatch(_FLOAT, token, re.ASCII) and math.isfinite(float(token)):
            return Number(int.from_bytes(struct.pack("<d", float(self.take())), "little"), 64)
        if self.accept("WARP_SZ"):
            return Number(32)
        if token not in ("(", "-", "+", "~", "!"):
            raise self.unexpected("a number")
        with self.nested():
            self.take()
            inner = self.number() if token == "(" else self._term()
        if token == "(":
            self.expect(")")
        if inner.float_bits:
            return Number(inner.value ^ (token == "-") << inner.float_bits - 1, inner.float_bits)
        return Number({"-": -inner.value, "~": ~inner.value, "!": int(not inner.value)}.get(token, inner.value))


def _integer(token: str) -> int:
    digits = token.removesuffix("U")
    return int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)


def _signed(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63
