"""The first contents of a program's __device__ and __constant__ variables."""

from dataclasses import dataclass, field

from warpwatch.emulator.ptx.linking import Program
from warpwatch.emulator.ptx.syntax import Declaration, Module
from warpwatch.emulator.ptx.tokens import Tokens
from warpwatch.emulator.ptx.value_types import bits_of, size_of


@dataclass
class Contents:
    data: bytearray = field(default_factory=bytearray)  # zeros follow it
    # Each pointer to another variable: where it lies, the variable, the offset, and which byte of it, or -1 for all.
    pointers: list[tuple[int, str, int, int]] = field(default_factory=list)


def describe_variables(program: Program) -> list[str]:
    """Returns the lines that device/modules.cpp reads."""
    lines = []
    for module in program.modules:
        for variable in module.variables.values():
            if variable.space in ("global", "const") and variable.linkage != "extern":
                contents = Contents()
                if variable.initial is not None:
                    _read_values(Tokens(module.text, variable.initial), variable, program, module, contents)
                name, size = program.unique_name(variable, module), max(variable.size, len(contents.data))
                lines.append(f"variable {name} {size} {contents.data.hex() or '-'}")
                lines += ["pointer {} {} {} {}".format(*pointer) for pointer in contents.pointers]
    return lines


def _read_values(tokens: Tokens, variable: Declaration, program: Program, module: Module, contents: Contents) -> None:
    if tokens.accept("{"):
        with tokens.nested():
            while not tokens.accept("}"):
                _read_values(tokens, variable, program, module, contents)
                if tokens.token != "}":
                    tokens.expect(",")
        return
    if tokens.at_name:
        value = _pointer(tokens, program, module, contents, -1)
    else:
        number = tokens.number()
        value = bits_of(number, variable.type)
        if tokens.accept("("):  # a mask, such as 0xFF00(name), takes one byte of a pointer in a packed struct
            byte = max(number.value % 2**64, 1).bit_length() // 8 - 1
            value = _pointer(tokens, program, module, contents, byte) >> 8 * max(byte, 0)
            tokens.expect(")")
    size = size_of(variable.type)
    contents.data += (value % 256**size).to_bytes(size, "little")


def _pointer(tokens: Tokens, program: Program, module: Module, contents: Contents, byte: int) -> int:
    is_generic = tokens.accept("generic") and tokens.accept("(")
    function, variable = program.function(tokens.token, module), program.variable(tokens.token, module)
    if not function and not variable:
        raise tokens.unexpected("a function or a variable")
    tokens.take()
    if is_generic:
        tokens.expect(")")
    offset = tokens.integer() if tokens.token in ("+", "-") else 0
    if variable:
        contents.pointers.append((len(contents.data), program.unique_name(*variable), offset, byte))
    return program.address_of(*function) if function else 0
