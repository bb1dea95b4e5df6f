"""Binds each __shared__ variable to memory that the runtime poisons and guards.

    __shared__ float a[8];   becomes   struct S { float a[8]; }; static Shared s(...); static auto& a = ...; s.use();

The struct lets the compiler work out the type, size and alignment. A static reference, like a real __shared__
variable, is neither captured by lambdas nor in the way of a goto.
"""

import re
from collections.abc import Iterator

from warpwatch.emulator.source.unit import RUNTIME, Unit

_NOT_A_DECLARATOR = {"__attribute__", "alignas", "decltype", "__typeof__", "typeof"}
_TOKEN = re.compile(r"\w+|<<|<=|>=|->|\S")


def rewrite(unit: Unit) -> None:
    declared: set[tuple[int | None, str]] = set()
    for number, marker in enumerate(unit.words(r"__shared__\b")):
        start, end = _declaration_start(unit, marker.start()), unit.next_of(";", marker.end())
        if unit.code[end] != ";":
            raise unit.error(marker.start(), "expected ';' after this __shared__ declaration")
        if unit.code[unit.next_of("=;", marker.end())] == "=":
            raise unit.error(marker.start(), "a __shared__ variable cannot have an initialiser")
        specifiers = list(unit.words(r'(extern(\s*" *")?|static|__shared__)(?!\w)', start, unit.next_of("{;", start)))
        for specifier in specifiers:
            unit.replace(specifier.start(), specifier.end())
        is_dynamic = any(specifier[0].startswith("extern") for specifier in specifiers)
        scope, layout = unit.enclosing_brace(start), f"warpwatch_shared_{number}"
        names = list(_declared_names(unit, marker.end(), end))
        if is_dynamic:
            # An extern declaration may be repeated; a definition may not.
            bindings = [_dynamic(layout, name) for name in names if (scope, name) not in declared]
            declared.update((scope, name) for name in names)
            for brackets in re.compile(r"\[\s*\]").finditer(unit.code, start, end):
                unit.replace(brackets.start(), brackets.end(), "[1]")
        else:
            in_function = not unit.is_at_namespace_scope(start)
            groups = [[name] for name in names] or [list(_union_members(unit, end))]
            bindings = [_static(layout, group, in_function) for group in groups if group]
        unit.insert(start, f"struct {layout} {{ ")
        unit.replace(end, end + 1, f"; }}; {' '.join(bindings)}")


def _declaration_start(unit: Unit, marker: int) -> int:
    start = unit.statement_start(marker)
    label = re.match(r"((case\b[^;]*?|\w+\s*)(?<!:):(?!:)\s*)+", unit.code[start:marker])
    return start + label.end() if label else start


def _dynamic(layout: str, name: str) -> str:
    return f"[[maybe_unused]] static auto& {name} = {RUNTIME}dynamic_shared<decltype({layout}::{name})>();"


def _static(layout: str, names: list[str], in_function: bool) -> str:
    """Returns code that binds names to static shared memory. Several names are the members of an anonymous union."""
    storage = f"warpwatch_storage_{names[0]}"  # The same in every file that includes an inline function.
    size = f"sizeof({layout}::{names[0]})" if len(names) == 1 else f"sizeof({layout})"
    code = (
        f'static {RUNTIME}Shared& {storage} = {RUNTIME}declare_shared("{names[0]}", {size}, alignof({layout}), '
        f"{str(not in_function).lower()});"
    )
    for name in names:
        code += f" [[maybe_unused]] static auto& {name} = *(decltype({layout}::{name})*){storage}.data;"
    return f"{code} {storage}.use();" if in_function else code


def _declared_names(unit: Unit, offset: int, end: int) -> Iterator[str]:
    """Yields the declared names: the last plain word of each declarator, outside brackets and template arguments."""
    name, depth = None, 0
    while token := _TOKEN.search(unit.code, offset, end):
        offset = token.end()
        if token[0] == "(" and depth == 0 and unit.code[unit.following(offset)] == "*":
            pointer = _TOKEN.search(unit.code, unit.following(offset) + 1)
            name, offset = pointer[0] if pointer else None, unit.partner(token.start()) + 1
        elif token[0] in ("(", "[", "{"):
            name, offset = None if token[0] == "{" else name, unit.partner(token.start()) + 1
        elif token[0] in ("<", ">"):
            depth += 1 if token[0] == "<" else -1
        elif depth == 0 and token[0] == "," and name:
            yield name
        elif depth == 0 and token[0].isidentifier() and token[0] not in _NOT_A_DECLARATOR:
            name = token[0]
    if name:
        yield name


def _union_members(unit: Unit, end: int) -> Iterator[str]:
    closing = unit.preceding(end)
    if unit.code[closing] != "}":
        raise unit.error(end, "this __shared__ declaration names no variable")
    offset = unit.partner(closing) + 1
    while (member_end := unit.next_of(";", offset)) < closing:
        yield from _declared_names(unit, offset, member_end)
        offset = member_end + 1
