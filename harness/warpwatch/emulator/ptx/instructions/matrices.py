"""A warp's matrix instructions whose layouts the ISA states."""

from dataclasses import replace

from warpwatch.emulator.ptx.instructions.fragments import (
    FACTOR_BITS,
    SUM_BITS,
    Fragment,
    factor,
    product,
    sums,
    take_shape,
)
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates


@translates("ldmatrix", "stmatrix")
def move_tiles(op: Operation) -> str:
    count, loads = int(op.need("x1", "x2", "x4")[1]), op.name == "ldmatrix"
    _take_tile(op)
    tiles, transposes = factor("f16", 8 * count, 8, 1), bool(op.take("trans"))
    arguments = f"{op.address(int(loads), op.take_space())},{count},{transposes:d},v,{op.site()}"
    if loads:
        return f"{tiles.declared('v')}load_tiles({arguments});{tiles.written(op, 'v')}"
    return f"{tiles.read(op, 1, 'v')}store_tiles({arguments});"


@translates("movmatrix")
def transpose_tile(op: Operation) -> str:
    _take_tile(op)
    op.need("trans")
    return op.write(0, "b32", f"transpose_tile({op.read(1, 'b32')},{op.site()})")


@translates("mma")
def multiply(op: Operation) -> str:
    if sparse := op.take("sp", "sp::ordered_metadata"):
        raise UnsupportedError(f"its modifier .{sparse}")
    m, n, k = take_shape(op, "m(8|16)n8k(4|8|16|32|64|128|256)")
    transposes = [op.need("row", "col") != usual for usual in ("row", "col")]
    result, left, right, earlier = (op.need(*types) for types in (SUM_BITS, FACTOR_BITS, FACTOR_BITS, SUM_BITS))
    if (m, k, left, right) == (8, 4, "f16", "f16"):
        a = b = Fragment("f16", 8, 4, 4, 1, 2)
        d, c = (replace(one, registers=4 * one.registers) for one in (sums(result, m, n), sums(earlier, m, n)))
        start = f"multiply_in_quarters(product,{transposes[0]:d},{transposes[1]:d},"
    elif any(transposes) or k * min(FACTOR_BITS[left], 32) > 512 or (k > 64 and left != "b1"):
        raise UnsupportedError("its shape")
    else:
        d, a, b, c = sums(result, m, n), factor(left, m, k, m // 8), factor(right, n, k, 1), sums(earlier, m, n)
        start = "multiply_fragments(product,"
    code = product(op, d, a, b, c) + a.read(op, 1, "a") + b.read(op, 2, "b") + c.read(op, 3, "c") + d.declared("d")
    return f"{code}{start}a,b,c,d,{op.site()});{d.written(op, 'd')}"


def _take_tile(op: Operation) -> None:
    op.include("matrices.h")
    for modifier in ("sync", "aligned", "m8n8", "b16"):
        op.need(modifier)
