"""wgmma. Each warp does its own 16 rows as soon as it issues the instruction."""

from warpwatch.emulator.ptx.instructions.fragments import FACTOR_BITS, SUM_BITS, factor, product, sums, take_shape
from warpwatch.emulator.ptx.names import UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.syntax import Vector

_ROWS_OF_WARP, _LINE_BITS, _MOST_COLUMNS = 16, 256, 256


@translates("wgmma.mma_async")
def multiply(op: Operation) -> str:
    if op.take("sp"):
        raise UnsupportedError("its modifier .sp")
    _, n, k = take_shape(op, "m64n[1-9][0-9]{0,2}k(8|16|32|256)")
    result, left, right = (op.need(*types) for types in (SUM_BITS, FACTOR_BITS, FACTOR_BITS))
    if n % 8 or n > _MOST_COLUMNS or k * FACTOR_BITS[left] != _LINE_BITS:
        raise UnsupportedError("its shape")
    d, a, b = sums(result, _ROWS_OF_WARP, n), factor(left, _ROWS_OF_WARP, k, 2), factor(right, n, k, 1)
    holds_a = isinstance(op.operand(1), Vector)
    signs, transposes = 2 * (result != "s32"), (2 - holds_a) * (FACTOR_BITS[left] == 16)
    if len(op.operands) != 4 + signs + transposes:
        raise UnsupportedError(f"{len(op.operands)} operands")
    negates = bool(signs) and op.constant(4) != op.constant(5)
    code = product(op, d, a, b, d, negates=negates) + d.read(op, 0, "d") + (a.read(op, 1, "a") if holds_a else "")
    shared_a = "a,{}" if holds_a else f"nullptr,{{{op.read(1, 'b64')},{int(transposes and op.constant(-2) != 0)}}}"
    shared_b = f"{{{op.read(2, 'b64')},{int(transposes and op.constant(-1) != 0)}}}"
    code += f"multiply_from_shared(product,{shared_a},{shared_b},{op.read(3, 'pred')},d,{op.site()});"
    return code + d.written(op, "d")


@translates("wgmma.fence.sync.aligned")
def fence(op: Operation) -> str:
    """It orders only accesses to registers, which are done here before the next instruction starts."""
    return ""


@translates("wgmma.commit_group.sync.aligned")
def commit(op: Operation) -> str:
    return "commit_group(Queue::products);"


@translates("wgmma.wait_group.sync.aligned")
def wait(op: Operation) -> str:
    return f"wait_for_groups(Queue::products,{op.constant(0) % 2**32});synchronize_warpgroup({op.site()});"
