"""Gives host code the branches that it takes under the vendors' compilers, which read a file once for each side.

A file that tests __CUDA_ARCH__ or its kin is preprocessed a second time, without them. Where a function then reads
differently, a host function gets the host's text, and one that runs on both sides chooses as it runs.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from warpwatch.emulator.source.expressions import NAME
from warpwatch.emulator.source.kernels import ATTRIBUTE, device_functions, skip_initialisers
from warpwatch.emulator.source.statements import lambda_bodies
from warpwatch.emulator.source.unit import RUNTIME, Unit

_FUNCTION_HEAD = re.compile(r"\)\s*(?:(?:const|noexcept|override|final|&)\s*)*(?:->[^;{}]*)?$")
_LINKAGE = re.compile(r"\b(?:__(?:host|device)__|inline|static)\b")
_CONSTANT = re.compile(r"\b(?:const|constexpr)\b[\w\s:]*\b(\w+)\s*=([^;]*);")
_Bodies = dict[tuple[str, int], int]


def may_differ(preprocessed: str, macros: Iterable[str]) -> bool:
    pattern = re.compile("|".join(macros).encode())
    for name in Unit.own_files(preprocessed):
        with suppress(OSError):
            if pattern.search(Path(name.encode("latin-1").decode(errors="surrogateescape")).read_bytes()):
                return True
    return False


def merge(for_device: str, for_host: str, macros: Iterable[str]) -> tuple[str, str]:
    """Returns one text for both sides, and warnings about what it cannot give the host."""
    device, host = Unit(for_device), Unit(for_host)
    bodies, host_bodies = _function_bodies(device), _function_bodies(host)
    # What only the host's text declares is not there for its branches to use.
    absent = _words_outside(host, host_bodies.values()) - set(NAME.findall(device.code))
    constants, host_constants = _constants(device, bodies.values()), _constants(host, host_bodies.values())
    differing = {name for name, value in constants.items() if host_constants.get(name, value) != value}
    warnings = []
    twins = _defined_elsewhere(device, bodies, host, host_bodies)
    for key, brace in bodies.items():
        head = _head(device, brace)
        if re.search("__(global|device)__", head) and "__host__" not in head:
            continue
        other = host_bodies.get(key, twins.get(brace))
        if _signature(device, brace) != _signature(host, other) if other else brace in twins:
            warnings.append(
                f"{device.place(brace)}: warning: host code gets the device's "
                f"{'declaration and initialisers' if other else 'definition'} of this function. "
                "Test for the side within the function's body instead.\n"
            )
        if other is None:
            continue
        words = set(NAME.findall(_code(host, other)))
        is_for_both = bool(re.search(r"__device__|\bconstexpr\b", head))
        for name in () if is_for_both else sorted(words & differing):
            place = host.place(next(host.words(rf"{name}\b", other)).start())
            warnings.append(
                f"{place}: warning: host code reads {name}, which is {constants[name]} here and for the device, but "
                f"{host_constants[name]} for the vendor's host compiler. Ask the device for its properties instead.\n"
            )
        # A vendor's compiler refuses a host function that reads one of the macros, so there is nothing to imitate.
        if _tokens(device, brace) == _tokens(host, other) or words & {*macros, "__CUDA_ARCH__"}:
            continue
        if missing := sorted((words & absent) - _declared_in(host, other)):
            warnings.append(
                f"{host.place(other)}: warning: host code takes the device's branches in this function, since its own "
                f"use what is declared only for the host ({missing[0]}). Declare it outside the #if.\n"
            )
            continue
        text = _for_host(device, brace, host, other)
        device.substitute(brace, device.partner(brace) + 1, _either(device, brace, text) if is_for_both else text)
    return device.edited(), "".join(warnings)


def _head(unit: Unit, brace: int) -> str:
    """Returns what stands before a function's body, with the braces among a constructor's initialisers."""
    start = unit.statement_start(brace)
    while unit.code[close := unit.preceding(start)] == "}" and unit.code[start] in ",{)":
        start = unit.statement_start(unit.partner(close))
    return unit.code[start:brace]


def _signature(unit: Unit, brace: int) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|\S", _LINKAGE.sub("", ATTRIBUTE.sub("", _head(unit, brace)))))


def _defined_elsewhere(device: Unit, bodies: _Bodies, host: Unit, host_bodies: _Bodies) -> dict[int, int | None]:
    """Pairs the functions that each side defines in its own arm of an #if. None is for a namesake that is no match."""

    def name(unit: Unit, brace: int) -> list[str]:
        return re.findall(r"(\w+)\s*\(", ATTRIBUTE.sub("", _head(unit, brace)))[:1]

    unpaired = [brace for key, brace in host_bodies.items() if key not in bodies]
    twins: dict[int, int | None] = {}
    for brace in (brace for key, brace in bodies.items() if key not in host_bodies):
        if namesakes := [other for other in unpaired if name(host, other) == name(device, brace)]:
            same = [other for other in namesakes if _signature(host, other) == _signature(device, brace)]
            twins[brace] = same[0] if len(same) == 1 else None
    return twins


def _declared_in(unit: Unit, brace: int) -> set[str]:
    return set(re.findall(r"(?<!\breturn)(?<=[\w>*&])[\s*&]+(\w+)\s*[=;\[,{]", _code(unit, brace)))


def _code(unit: Unit, brace: int) -> str:
    return unit.code[brace : unit.partner(brace) + 1]


def _tokens(unit: Unit, brace: int) -> list[str]:
    return unit.one_line(brace, unit.partner(brace)).split()


def _text(unit: Unit, brace: int) -> str:
    return unit.line_marker(brace) + unit.text[brace : unit.partner(brace) + 1]


def _either(device: Unit, brace: int, for_host: str) -> str:
    labels = ", ".join(device.labels(brace, device.partner(brace)))
    own_labels = f"__label__ {labels};" if labels else ""  # The host's text has them too.
    return f"{{ if ({RUNTIME}is_on_device()) {{ {own_labels} {_text(device, brace)} }} else {for_host} }}"


def _for_host(device: Unit, brace: int, host: Unit, other: int) -> str:
    """Returns the host's text, in which each lambda and device method chooses as it runs: a kernel may be given it."""
    inner = _inner_bodies(device, brace)
    pieces, done = [host.line_marker(other)], other
    for key, body in _inner_bodies(host, other).items():
        if key in inner and body >= done and _tokens(device, inner[key]) != _tokens(host, body):
            pieces += [host.text[done:body], _either(device, inner[key], _for_host(device, inner[key], host, body))]
            done = host.partner(body) + 1
            pieces.append(host.line_marker(done))
    return "".join([*pieces, host.text[done : host.partner(other) + 1]])


def _inner_bodies(unit: Unit, brace: int) -> _Bodies:
    end = unit.partner(brace)
    marked = {function.body_start for function in device_functions(unit, brace, end)}
    return _by_place(unit, sorted(marked | {body for _, body in lambda_bodies(unit, brace, end)}))


def _by_place(unit: Unit, braces: Iterable[int]) -> _Bodies:
    """Keys each brace by its line, and by how many of them that line had before."""
    found: _Bodies = {}
    for brace in braces:
        place, count = unit.place(brace), 0
        while (place, count) in found:
            count += 1
        found[place, count] = brace
    return found


def _function_bodies(unit: Unit) -> _Bodies:
    def braces() -> Iterator[int]:
        offset = 0
        for start, end in unit.own_stretches:
            while (brace := unit.code.find("{", max(offset, start), end)) >= 0:
                if _has_initialisers(unit.code[unit.statement_start(brace) : brace]):
                    yield (body := skip_initialisers(unit, brace))
                    offset = unit.partner(body)
                    continue
                is_function = _FUNCTION_HEAD.search(unit.code, unit.statement_start(brace), brace)
                is_type = re.search(r"\b(struct|class|union|namespace)\b[^()<>]*(__attribute__.*|alignas.*)$",
                                    unit.code[unit.statement_start(brace) : brace])  # fmt: skip
                offset = unit.partner(brace) if is_function and not is_type else brace + 1
                if is_function and not is_type:
                    yield brace

    return _by_place(unit, braces())


def _has_initialisers(head: str) -> bool:
    before = re.split(r"\)\s*(?:noexcept\s*)?:(?!:)", ATTRIBUTE.sub("", head), maxsplit=1)
    return len(before) == 2 and "?" not in before[0]


def _outside(unit: Unit, bodies: Iterable[int]) -> str:
    """Returns the project's own code that lies in no function."""
    pieces, done = [], 0
    hidden = [(brace, unit.partner(brace)) for brace in bodies]
    ends = [0, *(end for _, end in unit.own_stretches)]
    hidden += zip(ends, [*(start for start, _ in unit.own_stretches), len(unit.code)], strict=True)
    for start, end in sorted(hidden):
        pieces.append(unit.code[done:start])
        done = max(done, end)
    return " ".join(pieces)


def _words_outside(unit: Unit, bodies: Iterable[int]) -> set[str]:
    """Returns the names outside the project's functions, with those of the system's headers."""
    pieces, done = [], 0
    for brace in bodies:
        pieces.append(unit.code[done:brace])
        done = unit.partner(brace)
    return set(NAME.findall(" ".join([*pieces, unit.code[done:]])))


def _constants(unit: Unit, bodies: Iterable[int]) -> dict[str, str]:
    return {name: " ".join(value.split()) for name, value in _CONSTANT.findall(_outside(unit, bodies))}
