"""Finds where expressions begin and end, without knowing any types."""

import re

from warpwatch.emulator.source.unit import Unit

NAME = re.compile(r"[A-Za-z_]\w*")
KEYWORDS_BEFORE_AN_EXPRESSION = frozenset(("return", "else", "do", "case", "and", "or", "not"))
_NUMBER = re.compile(r"\.?\d(?:[eEpP][-+]|[\w.'])*")
_MEMBER = re.compile(r"(?:\.|->|::)\s*(?:template\s+)?[A-Za-z_]\w*")
_IN_ANGLES = re.compile(r"<<|<=|>=(?!=)|->|[=!]=|&&|\|\||[<>=?;(){}\[\]]")
_OPERAND_START = re.compile(r"[\w(~]|!(?!=)|\.\d|::")


def angles_end(unit: Unit, opening: int) -> int | None:
    """Returns the offset after the `>` that would close this `<`, if it can open template arguments."""
    depth, offset = 0, opening
    while token := _IN_ANGLES.search(unit.code, offset):
        offset = token.end()
        if token[0] in "({[":
            offset = unit.partner(token.start()) + 1
        elif token[0] in ("<", ">"):
            depth += 1 if token[0] == "<" else -1
            if depth == 0:
                return offset
        elif not depth or token[0] not in ("<<", "<=", ">=", "->", "==", "!="):
            break
    return None


def item_end(unit: Unit, offset: int) -> int:
    """Returns the offset of the comma, semicolon or bracket that ends an argument or an initialiser."""
    while unit.code[offset := unit.next_of(",;<", offset)] == "<":
        offset = (unit.word_ending_at(unit.preceding(offset)) and angles_end(unit, offset)) or offset + 1
    return offset


def items(unit: Unit, opening: int) -> list[tuple[int, int]]:
    """Returns where each argument or parameter within these brackets starts and ends."""
    found, offset, close = [], opening + 1, unit.partner(opening)
    while (start := unit.following(offset)) < close:
        found.append((start, end := item_end(unit, start)))
        offset = end + 1
    return found


def postfixes(unit: Unit, end: int) -> list[tuple[int, int]]:
    """Returns each subscript, call, member and list of template arguments that follows an operand."""
    found: list[tuple[int, int]] = []
    while True:
        start = unit.following(end)
        if unit.code[start : start + 1] in ("(", "["):
            end = unit.partner(start) + 1
        elif member := _MEMBER.match(unit.code, start):
            end = member.end()
        elif after := _template_arguments_end(unit, start):
            end = after
        else:
            return found
        found.append((start, end))


def _template_arguments_end(unit: Unit, start: int) -> int | None:
    if not unit.code.startswith("<", start) or not unit.word_ending_at(unit.preceding(start)):
        return None
    end = angles_end(unit, start)
    return end if end and unit.code.startswith(("(", "::"), unit.following(end)) else None


def operand_end(unit: Unit, offset: int) -> int | None:
    """Returns the offset after the unary expression that starts here, or None if only its types could tell."""
    while unit.code[offset := unit.following(offset)] in "+-*&!~:":
        offset += 1
    if unit.code[offset] == "(":
        end = unit.partner(offset) + 1
        after, inside = unit.following(end), unit.code[offset + 1 : end - 1]
        if _OPERAND_START.match(unit.code, after):  # These brackets hold the type of a cast.
            return operand_end(unit, end)
        if unit.code[after] in "+-*&" and re.fullmatch(r"\s*[A-Za-z_][\w:\s]*|.*[*&>]\s*", inside, re.DOTALL):
            return None
    elif word := _NUMBER.match(unit.code, offset) or NAME.match(unit.code, offset):
        end = word.end()
    else:
        return None
    end = max([end, *(after for _, after in postfixes(unit, end))])
    after = unit.following(end)
    if unit.code.startswith(("++", "--"), after):
        return after + 2
    may_be_template = unit.code[after] == "<" and angles_end(unit, after)
    return None if may_be_template or re.match(r"""[\w{"]|\.|->""", unit.code[after : after + 2]) else end


def is_unary(unit: Unit, operator: int) -> bool:
    before = unit.preceding(operator)
    if word := unit.word_ending_at(before):
        return word in KEYWORDS_BEFORE_AN_EXPRESSION
    if unit.code[before] == ")":
        opening = unit.partner(before)
        is_cast = re.fullmatch(r"\(\s*(.*\*|(unsigned|int|float|double))\s*\)", unit.code[opening : before + 1])
        return bool(is_cast) or unit.word_ending_at(unit.preceding(opening)) in ("if", "for", "while", "constexpr")
    return unit.code[before] != "]" and unit.code[before : operator + 1] != "&&"


def value_end(unit: Unit, offset: int) -> int:
    """Returns the offset after the value of an assignment, which may be the middle operand of `?:`."""
    end, questions = item_end(unit, offset), 0
    while (offset := unit.next_of("?:,;", offset)) < end:
        if unit.code.startswith("::", offset):
            offset += 1
        elif (questions := questions + {"?": 1, ":": -1}.get(unit.code[offset], 0)) < 0:
            return offset
        offset += 1
    return end
