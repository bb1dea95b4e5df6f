"""What the names in a function stand for, as C++."""

import re
from dataclasses import dataclass, field

from warpwatch.emulator.ptx.syntax import Declaration, Label
from warpwatch.emulator.ptx.value_types import BITS, size_of


class UnsupportedError(Exception):
    """The translator lacks this form of an instruction. It stops only a launch that reaches it."""


@dataclass(frozen=True)
class Register:
    code: str
    type: str  # f32, f64, pred, or the unsigned type of its size


@dataclass(frozen=True)
class Symbol:
    """A variable or a function. `code` is its address in its own state space."""

    code: str
    space: str
    size: int = 0


@dataclass
class Names:
    """One scope's names."""

    outer: "Names | None"
    used: dict[str, Register]  # the function's registers that some instruction names
    registers: dict[str, Declaration] = field(default_factory=dict)
    symbols: dict[str, Symbol] = field(default_factory=dict)
    labels: dict[str, tuple[str, Label]] = field(default_factory=dict)
    _known: dict[str, Register | Symbol] = field(default_factory=dict)

    def find(self, name: str) -> Register | Symbol | None:
        if found := self._known.get(name) or self.symbols.get(name):
            return found
        if declared := self._register(name):
            if declared.size != size_of(declared.type):
                raise UnsupportedError("registers that are vectors")
            storage = declared.type if declared.type in ("f32", "f64", "pred") else f"b{BITS[declared.type]}"
            register = Register(f"r{len(self.used)}", storage)
            self._known[name] = self.used[register.code] = register
            return register
        return self.outer.find(name) if self.outer else None

    def label(self, name: str) -> tuple[str, Label]:
        """Returns its name in C++, and the label."""
        if name in self.labels:
            return self.labels[name]
        if not self.outer:
            raise UnsupportedError(f"no label is named {name}")
        return self.outer.label(name)

    def _register(self, name: str) -> Declaration | None:
        if (declared := self.registers.get(name)) and not declared.registers:
            return declared
        numbered = re.fullmatch(r"(.*?)(0|[1-9]\d{0,8})", name)
        declared = self.registers.get(numbered[1] + "<>") if numbered else None
        return declared if numbered and declared and int(numbered[2]) < declared.registers else None
