"""Reads a declaration of variables or of a parameter."""

import re
from dataclasses import dataclass

from warpwatch.emulator.source.expressions import KEYWORDS_BEFORE_AN_EXPRESSION, NAME, angles_end, item_end
from warpwatch.emulator.source.unit import Unit

INTEGER_TYPE = r"(?:(?:(?:un)?signed|char|short|int|long)\b\s*)+|(?:std::)?(?:u?int\d+_t|size_t|ptrdiff_t)\b"
_SPECIFIER = re.compile(
    r"(?:const|volatile|static|extern|constexpr|inline|register|thread_local|typename|struct|union|enum"
    r'|__(?:shared|device|constant|managed)__)\b(?:\s*" *")?'
)
_FUNDAMENTAL = re.compile(r"(?:(?:(?:un)?signed|char|short|int|long|float|double|bool|void)\b\s*)+")
_ATTRIBUTE = re.compile(r"(?:__attribute__|alignas)\s*\(|\[(?=\[)")
_MODIFIERS = re.compile(r"(?:[\s*&]|\.\.\.|(?:const|volatile|__restrict(?:__)?)\b)*")
_NESTED = re.compile(r"\((\s*[*&][\s*&]*(?:(?:const|__restrict(?:__)?)\s+)*)(\w+)\s*\)\s*(?=\[)")
_FUNCTION_POINTER = re.compile(r"\(\s*\*\s*(\w+)\s*(?:\[[^\]]*\]\s*)?\)\s*\(")
_NOT_A_TYPE = KEYWORDS_BEFORE_AN_EXPRESSION | {"goto", "delete", "new", "throw", "using", "typedef", "namespace"}
_NOT_A_TYPE |= {"template", "class", "sizeof", "asm", "__asm__", "operator", "friend", "__extension__", "__label__"}


@dataclass(frozen=True)
class Variable:
    name: str
    offset: int
    type: str  # without specifiers, and without what its declarator adds
    specifiers: frozenset[str]
    is_pointer: bool
    is_reference: bool
    rank: int  # how many subscripts an array takes
    initialiser: tuple[int, int] | None  # what follows `=`, or the brackets

    @property
    def is_number(self) -> bool:
        """Whether it is plainly a number or an array of them, and so can hold no address."""
        is_plain = _FUNDAMENTAL.fullmatch(self.type) or re.fullmatch(INTEGER_TYPE, self.type)
        return bool(is_plain) and not (self.is_pointer or self.is_reference)


def variables(unit: Unit, start: int, end: int) -> list[Variable]:
    """Returns the variables that this stretch declares: none if it is no declaration."""
    offset, kind, specifiers = start, "", set()
    while (offset := _after_attributes(unit, offset)) < end:
        if specifier := _SPECIFIER.match(unit.code, offset):
            specifiers.add(specifier[0].split('"')[0].strip())
            offset = specifier.end()
        elif not kind and (after := _type_end(unit, offset)):
            kind, offset = " ".join(unit.code[offset:after].split()), after
        else:
            break
    found = []
    while kind and offset < end:
        declared = _declarator(unit, offset, kind, frozenset(specifiers))
        if declared is None or (declared[1] < end and unit.code[declared[1]] != ","):
            return []
        found.append(declared[0])
        offset = declared[1] + 1 if unit.code[declared[1]] == "," else end
    return found


def _after_attributes(unit: Unit, offset: int) -> int:
    while attribute := _ATTRIBUTE.match(unit.code, offset := unit.following(offset)):
        offset = unit.partner(attribute.end() - 1) + 1
    return offset


def _type_end(unit: Unit, offset: int) -> int | None:
    if fundamental := _FUNDAMENTAL.match(unit.code, offset):
        return fundamental.end()
    if unit.code[offset] == "{":  # A struct with no name.
        return unit.partner(offset) + 1
    while True:
        name = re.compile(r"(?:::\s*(?:template\s+)?)?([A-Za-z_]\w*)").match(unit.code, offset)
        if not name or name[1] in _NOT_A_TYPE:
            return None
        end: int | None = name.end()
        offset = unit.following(name.end())
        if unit.code.startswith("<", offset):
            end = angles_end(unit, offset)
        elif name[1] == "decltype" or unit.code.startswith("{", offset):
            end = unit.partner(offset) + 1
        if end is None or not unit.code.startswith("::", offset := unit.following(end)):
            return end


def _declarator(unit: Unit, offset: int, kind: str, specifiers: frozenset[str]) -> tuple[Variable, int] | None:
    """Returns a variable, and the offset of what follows it."""
    modifiers = _MODIFIERS.match(unit.code, offset)
    assert modifiers  # It may be empty.
    if specifiers & {"__device__", "__constant__"} and (pointer := _FUNCTION_POINTER.match(unit.code, modifiers.end())):
        signs, name, place, offset = "*", pointer[1], pointer.start(1), unit.partner(pointer.end() - 1) + 1
        nested = None
    elif nested := _NESTED.match(unit.code, modifiers.end()):
        signs, name, place, offset = nested[1], nested[2], nested.start(2), nested.end()
    elif plain := NAME.match(unit.code, modifiers.end()):
        signs, name, place, offset = modifiers[0], plain[0], plain.start(), plain.end()
    else:
        return None
    rank = int(bool(nested) and "*" in signs)
    while unit.code.startswith("[", offset := _after_attributes(unit, offset)):
        rank, offset = rank + 1, unit.partner(offset) + 1
    initialiser = None
    if re.match("=[^=]", unit.code[offset : offset + 2]):
        initialiser = (unit.following(offset + 1), offset := item_end(unit, offset + 1))
    elif re.match(":[^:]", unit.code[offset : offset + 2]):  # The range of a loop.
        initialiser = (offset + 1, offset := item_end(unit, offset + 1))
    elif unit.code.startswith(("(", "{"), offset):
        initialiser = (offset, unit.partner(offset) + 1)
        offset = unit.following(initialiser[1])
    return Variable(name, place, kind, specifiers, "*" in signs, "&" in signs, rank, initialiser), offset
