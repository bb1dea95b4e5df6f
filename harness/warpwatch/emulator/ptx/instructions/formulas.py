"""What the translators of computing instructions share."""

from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation
from warpwatch.emulator.ptx.value_types import BITS

INTEGERS = ("u16", "u32", "u64", "s16", "s32", "s64")
UNTYPED = ("b16", "b32", "b64")
HALVES = ("f16", "f16x2", "bf16", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)
ROUNDINGS = ("rn", "rz", "rm", "rp")
BOOLEANS = {"and": "&", "or": "|", "xor": "^"}


def sources(op: Operation, *types: str) -> list[str]:
    """Reads the operands after the result, which must be as many as the types."""
    if len(op.operands) != len(types) + 1:
        raise UnsupportedError(f"{len(op.operands)} operands")
    return [op.read(index, type_) for index, type_ in enumerate(types, 1)]


def formula(op: Operation, result: str, template: str, *types: str) -> str:
    """Assigns the template's value. Its fields are the operands after the result, read as those types."""
    return op.write(0, result, template.format(*sources(op, *types)))


def call(op: Operation, function: str) -> str:
    """Returns the name of a function or macro of include/operations.h, and makes it known to the kernel."""
    op.include("operations.h")
    return function


def flags(*modifiers: str) -> str:
    """Returns the modifiers that are present as the constants of the same names in include/operations.h."""
    return "|".join(filter(None, modifiers)) or "0"


def format_of(type_: str) -> str:
    """Returns the flags that tell the functions on halves what a register holds."""
    return flags("bfloat" * type_.startswith("b"), "paired" * type_.endswith("x2"))


def unsigned(type_: str) -> str:
    return f"u{BITS[type_]}"


def clamped(op: Operation, value: str, type_: str) -> str:
    """Limits a value that fits s64 to an integer type of at most 32 bits."""
    bits, is_signed = int(type_[1:]), type_[0] == "s"
    lowest = -(2 ** (bits - 1)) if is_signed else 0
    return f"{call(op, 'clamp_integer')}({value},{lowest}ll,{lowest + 2**bits - 1}ll)"
