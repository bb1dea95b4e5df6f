"""Reads a module's declarations. bodies.py reads its functions, and variables.py its initialisers."""

import re
from dataclasses import replace

from warpwatch.emulator.ptx.syntax import Declaration, Function, Module
from warpwatch.emulator.ptx.tokens import Tokens
from warpwatch.emulator.ptx.value_types import BITS, size_of

SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_LARGEST_VARIABLE = 2**34


def parse(text: str) -> Module:
    module, tokens = Module(text), Tokens(text)
    while tokens.token:
        linkage = tokens.take()[1:] if tokens.token in _LINKAGES else ""
        if tokens.token in (".entry", ".func"):
            function = _function(tokens, linkage)
            if function.body is not None or function.name not in module.functions:
                module.functions[function.name] = function
        elif tokens.token in SPACES:
            for variable in declarations(tokens):
                if linkage != "extern" or variable.name not in module.variables:
                    module.variables[variable.name] = replace(variable, linkage=linkage)
        else:
            _directive(tokens, module)
    return module


def declarations(tokens: Tokens) -> list[Declaration]:
    """Reads one statement, which may declare several names."""
    kind = _kind(tokens)
    declared = [_declarator(tokens, kind)]
    while tokens.accept(","):
        declared.append(_declarator(tokens, kind))
    tokens.expect(";")
    return declared


def _directive(tokens: Tokens, module: Module) -> None:
    if tokens.accept(".version"):
        tokens.take()
    elif tokens.accept(".target"):
        if not re.fullmatch(r"sm_[0-9]{2,3}[af]?", tokens.token):
            raise tokens.unexpected("an architecture such as sm_80")
        module.target = tokens.take()
        while tokens.accept(","):
            tokens.name()
    elif tokens.accept(".address_size"):
        tokens.expect("64")
    elif tokens.accept(".file"):
        number = tokens.count()
        if len(tokens.token) < 2 or tokens.token[0] != '"':
            raise tokens.unexpected("a file's name in quotes")
        module.files[number] = _unescaped(tokens.take()[1:-1])
        while tokens.accept(","):
            tokens.integer()
    elif tokens.accept(".section"):
        tokens.take()
        if tokens.token != "{":
            raise tokens.unexpected("'{'")
        tokens.skip_braces()
    elif tokens.accept(".alias"):
        alias = tokens.name()
        tokens.expect(",")
        module.aliases[alias] = tokens.name()
        tokens.expect(";")
    elif tokens.token == ".pragma":
        tokens.skip_past(";")
    elif not tokens.accept(";"):
        raise tokens.unexpected("a directive, a variable or a function")


def _unescaped(name: str) -> str:
    return re.sub(r"\\([0-3][0-7]{2}|.)", lambda match: chr(int(match[1], 8)) if match[1][1:] else match[1], name)


def _function(tokens: Tokens, linkage: str) -> Function:
    is_kernel = tokens.take() == ".entry"
    _skip_attribute(tokens)
    results = _parameters(tokens)
    name = tokens.name()
    parameters = _parameters(tokens)
    limits = {}
    while tokens.token.startswith("."):
        if (directive := tokens.take()) == ".pragma":
            tokens.skip_past(";")
            continue
        values = [tokens.count()] if tokens.token[:1].isdigit() else []
        while tokens.accept(","):
            values.append(tokens.count())
        limits[directive[1:]] = tuple(values)
    body = tokens.position if tokens.token == "{" else None
    if body is not None:
        tokens.skip_braces()
    elif not tokens.accept(";"):
        raise tokens.unexpected("a body or ';'")
    return Function(name, is_kernel, linkage, results, parameters, limits, body)


def _parameters(tokens: Tokens) -> tuple[Declaration, ...]:
    found: list[Declaration] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if found:
                tokens.expect(",")
            found.append(_declarator(tokens, _kind(tokens)))
    return tuple(found)


def _skip_attribute(tokens: Tokens) -> None:
    if tokens.accept(".attribute"):
        tokens.skip_past(")")


def _kind(tokens: Tokens) -> Declaration:
    """Reads all that comes before the name. Inline PTX may join the words, as in `.reg.b32`."""
    words: list[str] = []
    alignment = 0
    while tokens.token.startswith("."):
        _skip_attribute(tokens)
        words += tokens.take().split(".")[1:]
        if words[-1:] == ["align"]:
            stated = tokens.count(4096)
            if stated & (stated - 1):
                raise tokens.error(f"an alignment of {stated} is no power of two")
            alignment = alignment if "ptr" in words else stated  # after .ptr it is that of what is pointed to
    types = [word for word in words if word in BITS]
    if not types or f".{words[0]}" not in SPACES:
        raise tokens.unexpected("a state space and a type, such as .reg .b32")
    size = size_of(types[0]) * next((int(word[1]) for word in words if word in ("v2", "v4", "v8")), 1)
    return Declaration(words[0], types[0], "", max(alignment, size), size)


def _declarator(tokens: Tokens, kind: Declaration) -> Declaration:
    name, size, registers, initial = tokens.name(), kind.size, 0, None
    if tokens.accept("<"):
        registers = tokens.count()
        tokens.expect(">")
    while tokens.accept("["):
        size *= 0 if tokens.token == "]" else tokens.integer()
        if not 0 <= size <= _LARGEST_VARIABLE:
            raise tokens.error(f"{name} cannot have {size} bytes")
        tokens.expect("]")
    if tokens.accept("="):
        initial = tokens.position
        while tokens.token not in (",", ";", ""):
            tokens.skip_braces() if tokens.token == "{" else tokens.take()
    return replace(kind, name=name, size=size, registers=registers, initial=initial)
