"""The instructions whose names integers and floats share."""

from warpwatch.emulator.ptx.instructions import floats, integers
from warpwatch.emulator.ptx.instructions.formulas import FLOATS
from warpwatch.emulator.ptx.operation import Operation, translates

_FOR_INTEGERS_AND_FLOATS = {
    "add": (integers.add, floats.rounded),
    "sub": (integers.add, floats.rounded),
    "mul": (integers.multiply, floats.rounded),
    "mad": (integers.multiply, floats.rounded),
    "div": (integers.divide, floats.divide),
    "abs": (integers.change_sign, floats.change_sign),
    "neg": (integers.change_sign, floats.change_sign),
    "min": (integers.extreme, floats.extreme),
    "max": (integers.extreme, floats.extreme),
}


@translates(*_FOR_INTEGERS_AND_FLOATS)
def by_type(op: Operation) -> str:
    return _FOR_INTEGERS_AND_FLOATS[op.name][any(word in FLOATS for word in op.modifiers)](op)
