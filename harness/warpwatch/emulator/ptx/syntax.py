"""What the parser makes of PTX."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class PtxError(Exception):
    """The text is no PTX that the parser can read."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line} of the PTX: {problem}")
        self.line = line


@dataclass(frozen=True)
class Name:
    """A register, a variable, a function or a label. `_` discards a result."""

    text: str
    offset: int = 0
    is_negated: bool = False


@dataclass(frozen=True)
class Number:
    value: int
    float_bits: int = 0  # 32 or 64 if the value holds the bits of a float


@dataclass(frozen=True)
class Vector:
    """Operands in braces, or a call's in parentheses."""

    items: tuple["Operand", ...]


@dataclass(frozen=True)
class Pair:
    """Two results, written `first|second`."""

    first: "Operand"
    second: "Operand"


@dataclass(frozen=True)
class Address:
    base: Name | Number
    rest: tuple["Operand", ...] = ()  # such as a texture's coordinates


Operand: TypeAlias = Name | Number | Vector | Pair | Address


class Place(NamedTuple):
    """A line of the source, and the line that it was inlined into."""

    file: int
    line: int
    caller: "Place | None" = None


class Instruction(NamedTuple):
    opcode: str  # with its modifiers
    operands: tuple[Operand, ...]
    guard: Name | None
    place: Place | None
    position: int  # where it starts in the text


@dataclass(frozen=True)
class Declaration:
    space: str
    type: str
    name: str
    alignment: int
    size: int  # in bytes; 0 for an array of no stated length
    registers: int = 0  # N in `%r<N>`
    linkage: str = ""
    initial: int | None = None  # where its initialiser starts in the text


class Label(NamedTuple):
    name: str
    targets: tuple[str, ...] | None = None  # those of an indexed branch, if it names a list of them


@dataclass
class Scope:
    statements: list["Instruction | Declaration | Label | Scope"] = field(default_factory=list)


@dataclass(frozen=True)
class Function:
    name: str
    is_kernel: bool
    linkage: str
    results: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]
    limits: dict[str, tuple[int, ...]]  # such as maxntid
    body: int | None  # where it starts in the text


@dataclass
class Module:
    """Bodies and initialisers stay text until they are needed, since a launch uses few of them."""

    text: str
    target: str = "sm_0"
    files: dict[int, str] = field(default_factory=dict)
    variables: dict[str, Declaration] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
