"""Which variable an address goes back to: a __shared__ or __device__ one, or a kernel's parameter."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from warpwatch.emulator.source.unit import Unit

# An object may lie in the origin's memory, or be a local one that holds a pointer into it. Its own storage,
# such as an array within it, belongs to the origin only in the first case.
Relation = Literal["unknown", "lies in", "holds", "own storage"]


class Origin(NamedTuple):
    name: str
    kind: Literal["shared", "global", "struct", "parameter"]  # A parameter stands for whatever its callers pass.
    member: str = ""  # The pointers in a struct that a kernel is given are taken to be distinct.
    relation: Relation = "unknown"


DYNAMIC_SHARED = Origin("dynamic", "shared")


def narrowed(origins: Iterable[Origin], member: str = "", relation: Relation = "unknown") -> set[Origin]:
    """Returns the origins as they are seen through a member, or from a variable of another kind."""
    found = set()
    for origin in origins:
        if relation == "own storage" and origin.relation == "holds":
            continue
        keeps_relation = relation == "unknown" or (origin.kind, origin.relation) == ("parameter", "own storage")
        own_member = origin.member or (member if origin.kind in ("struct", "parameter") else "")
        found.add(Origin(origin.name, origin.kind, own_member, origin.relation if keeps_relation else relation))
    return found


def actual(origins: Iterable[Origin], passed: Mapping[str, set[Origin]]) -> set[Origin]:
    """Replaces each parameter with what is passed for it."""
    found = set()
    for origin in origins:
        is_passed = origin.kind == "parameter"
        found |= narrowed(passed.get(origin.name, ()), origin.member, origin.relation) if is_passed else {origin}
    return found


def overlap(a: Iterable[Origin], b: frozenset[Origin]) -> bool:
    return any(x.name == y.name and (x.member == y.member or not (x.member and y.member)) for x in a for y in b)


@dataclass(frozen=True)
class Members:
    """What the project declares under each name. Types are not followed, so a pointer of that name prevails."""

    pointers: frozenset[str]
    arrays: frozenset[str]
    numbers: frozenset[str]

    @classmethod
    def of(cls, unit: Unit) -> "Members":
        code = re.sub(r"=[^;{}]*|\breturn\b[^;{}]*", "", unit.own_code)
        pointers = frozenset(re.findall(r"[*&]\s*(?:const\s+|__restrict\w*\s+)*(\w+)\s*(?:[;\[]|,\s*\*)", code))
        lists = re.findall(r"\b(?:int|unsigned|long|short|bool|float|double|u?int\d+_t|size_t)\s+([\w\s,]+);", code)
        numbers = frozenset(name.strip() for names in lists for name in names.split(","))
        arrays = frozenset(re.findall(r"[\w>,]\s+(\w+)\s*(?:\[[^\]]*\]\s*)+[;,{]", code))
        return cls(pointers, arrays - pointers, numbers - pointers)
