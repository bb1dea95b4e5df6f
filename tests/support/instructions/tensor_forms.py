"""Copies through a tensor map. The tensor lies in %scratch, and many boxes reach beyond it."""

import math

from support.instructions.forms import BARRIER, Family, TensorMap, filling, scripted, vector, with_barrier

# Each type's CUtensorMapDataType, and its bytes.
_TYPES = {"u8": (0, 1), "u32": (2, 4), "s32": (3, 4), "f16": (6, 2), "f32": (7, 4), "f64": (8, 8), "bf16": (9, 2)}


def _form(opcode, type_, sizes, box, start, *, steps=None, offsets=(), swizzle=0, fills_nan=False, corners=()):
    """With `corners`, the box is the number of channels and the number of pixels."""
    (number, size), steps = _TYPES[type_], steps or (1,) * len(sizes)
    row_bytes = sizes[0] * size // 16 * 16 + 16
    strides = tuple(row_bytes * math.prod(sizes[1:axis]) for axis in range(1, len(sizes)))
    tensor = TensorMap(number, sizes, strides, box, steps, swizzle, fills_nan, corners)
    place, opcode = f"[%map, {{{', '.join(map(str, start))}}}]", opcode.replace("RANK", f"{len(sizes)}d")
    code = f"""{filling(4096)}
        ld.shared.v2.b64 {{%w, %v}}, [%own_shared+16]; st.global.v2.b64 [%own_global], {{%w, %v}};
        ld.shared.v2.b64 {{%w, %v}}, [%own_shared]; st.global.v2.b64 [%own_global+16], {{%v, %w}}; fence.proxy.async;"""
    if "mbarrier" in opcode:
        count = size * math.prod(
            box if corners else (-(-length // step) for length, step in zip(box, steps, strict=True))
        )
        patch = ", {" + ", ".join(map(str, offsets)) + "}" if offsets else ""
        copy = f"""@%q mbarrier.arrive.expect_tx.shared.b64 _, {BARRIER}, {count};
            @%q OP [%shared], {place}, {BARRIER}{patch};
            again: mbarrier.try_wait.parity.shared.b64 %p, {BARRIER}, 0; @!%p bra again;"""
        source = "shared", "%own_shared"
    else:
        copy = f"@%q OP {place}, [%shared]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;"
        source = "volatile.global", "%own_global"
    code += with_barrier(1, copy)
    code += "".join(f"ld.{source[0]}.v4.b32 {vector('d', 4, 4 * at)}, [{source[1]}+{16 * at}];" for at in (0, 1))
    name = f"{opcode} of {type_} {sizes} at {start} by {steps} swizzle {swizzle}" + " with NaN" * fills_nan
    return scripted(name, code, "", "b32 " * 8, image="near_one.f32", tensor=tensor)


def _loads():
    tiled = "cp.async.bulk.tensor.RANK.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
    yield _form(tiled, "u8", (100,), (64,), (48,))
    yield _form(tiled, "f32", (13, 20), (8, 12), (8, -2))
    yield _form(tiled, "f32", (13, 20), (12, 11), (-4, 3), steps=(1, 3))
    for type_ in ("f16", "bf16", "f32", "f64"):
        yield _form(tiled, type_, (7, 9), (8, 8), (0, 4), fills_nan=True)
    for swizzle in (1, 2, 3):
        yield _form(tiled, "f16", (70, 20), (8 << swizzle, 18), (8, 3), swizzle=swizzle)
    yield _form(tiled, "f16", (20, 5, 6), (16, 4, 3), (8, 2, -1))
    yield _form(tiled, "u32", (6, 3, 4, 2, 3), (4, 2, 3, 2, 2), (4, 1, 1, 0, 2), steps=(1, 1, 2, 1, 1))
    patches = tiled.replace("tile", "im2col")
    yield _form(patches, "f16", (12, 10, 4), (8, 32), (8, -1, 1), offsets=(2,), corners=((-1,), (-1,)))
    for steps in ((1, 1, 1, 1), (1, 2, 2, 1)):
        corners = ((-1, -1), (-1, 0))
        yield _form(
            patches, "f16", (15, 6, 5, 3), (16, 64), (0, 1, -1, 0), steps=steps, offsets=(1, 2), corners=corners
        )


def _stores():
    store = "cp.async.bulk.tensor.RANK.global.shared::cta.tile.bulk_group"
    yield _form(store, "f32", (13, 20), (8, 12), (8, 10))
    yield _form(store, "f16", (70, 20), (64, 18), (8, 3), swizzle=3)
    yield _form(store, "u8", (20, 5, 6), (16, 4, 3), (16, 2, 1))
    for update, type_ in (("add", "f32"), ("add", "u32"), ("min", "s32"), ("inc", "u32"), ("xor", "u32")):
        yield _form(
            f"cp.reduce.async.bulk.tensor.RANK.global.shared::cta.{update}.tile.bulk_group",
            type_,
            (13, 20),
            (8, 12),
            (8, 10),
        )


FAMILIES = {"tensors": Family([*_loads(), *_stores()])}
