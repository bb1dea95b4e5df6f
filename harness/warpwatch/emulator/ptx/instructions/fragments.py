"""Matrices that are spread over a warp's registers, as include/matrices.h describes them."""

import re
from dataclasses import dataclass

from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation

FACTOR_BITS = {"f16": 16, "bf16": 16, "tf32": 32, "f64": 64, "s4": 4, "u4": 4, "b1": 1}
FACTOR_BITS |= dict.fromkeys(("e4m3", "e5m2", "s8", "u8"), 8)
SUM_BITS = {"f16": 16, "f32": 32, "s32": 32, "f64": 64}


@dataclass(frozen=True)
class Fragment:
    type: str
    lines: int
    length: int
    run: int
    height: int
    registers: int

    @property
    def register_type(self) -> str:
        return self.type if self.type in ("f32", "f64") else "u32"

    @property
    def code(self) -> str:
        return f"{{Number::{self.type},{self.lines},{self.length},{self.run},{self.height}}}"

    def declared(self, name: str) -> str:
        return f"{self.register_type} {name}[{self.registers}];"

    def read(self, op: Operation, operand: int, name: str) -> str:
        values = (op.read(one, self.register_type) for one in op.items(operand, self.registers))
        return f"{self.register_type} {name}[]={{{','.join(values)}}};"

    def written(self, op: Operation, name: str) -> str:
        targets = enumerate(op.items(0, self.registers))
        return "".join(op.write(one, self.register_type, f"{name}[{index}]") for index, one in targets)


def factor(type_: str, lines: int, depth: int, height: int) -> Fragment:
    bits = FACTOR_BITS[type_]
    registers, rest = divmod(lines * depth * min(bits, 32), 32 * 32)
    if rest or depth * min(bits, 32) % 128:
        raise UnsupportedError("its shape")
    if type_ == "b1":
        return Fragment(type_, lines, depth // 32, 1, height, registers)
    return Fragment(type_, lines, depth, max(32 // bits, 1), height, registers)


def sums(type_: str, rows: int, columns: int) -> Fragment:
    return Fragment(type_, rows, columns, 2, min(rows // 8, 2), rows * columns * min(SUM_BITS[type_], 32) // (32 * 32))


def take_shape(op: Operation, pattern: str) -> tuple[int, int, int]:
    """Returns M, N and K, if the shape is one that the regular expression allows."""
    op.include("matrices.h")
    op.take("sync")
    op.need("aligned")
    m, n, k = map(int, re.findall("[0-9]+", op.need(*(word for word in op.modifiers if re.fullmatch(pattern, word)))))
    return m, n, k


def product(op: Operation, d: Fragment, a: Fragment, b: Fragment, c: Fragment, *, negates: bool = False) -> str:
    """Declares `product`, and takes the modifiers that say how it sums."""
    families = {"f64": "f64", "b1": "s32", "s8": "s32", "u8": "s32", "s4": "s32", "u4": "s32"}
    fitting = (families[a.type],) if a.type in families else ("f16", "f32")
    is_alike = FACTOR_BITS[a.type] == FACTOR_BITS[b.type] and families.get(a.type) == families.get(b.type)
    if (
        not is_alike
        or d.type not in fitting
        or c.type not in fitting
        or (a.type == "f64" and max(a.length, a.lines) > 16)
    ):
        raise UnsupportedError("its types")
    saturates = d.type == "s32" and bool(op.take("satfinite"))
    counts_differences = a.type == "b1" and op.need("popc") and op.need("and", "xor") == "xor"
    rounding = op.take("rn", "rz", "rm", "rp") if d.type == "f64" else ""
    op.include("operations.h")
    how = f"{saturates:d},{counts_differences:d},{negates:d},{rounding or 'rn'}"
    return f"static const Product product={{{a.code},{b.code},{c.code},Number::{d.type},{how}}};"
