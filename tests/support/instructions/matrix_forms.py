"""The tensor cores' instructions. Whole numbers pin the layouts bit for bit, and fractions test the rounding."""

import itertools
import re

from support.instructions.forms import SHARED_BYTES, Family, Form, filling, scripted, spellings, vector
from support.instructions.operands import FLOATS

_BITS = {"f64": 64, "f32": 32, "tf32": 32, "s32": 32, "f16": 16, "bf16": 16, "s4": 4, "u4": 4, "b1": 1}
_BITS |= dict.fromkeys(("s8", "u8", "e4m3", "e5m2"), 8)
_WMMA_SHAPES = "{.m16n16k16,.m8n32k16,.m32n8k16}"
_LAYOUTS = "{.row,.col}"


def _shape(opcode):
    return map(int, re.search(r"\.m(\d+)n(\d+)k(\d+)", opcode).groups())


def _registers(elements, type_):
    return elements * min(_BITS[type_], 32) // (32 * 32)


def _kind(style, type_):
    return f"{style}.{type_}" if type_ in FLOATS else "s32" if type_ == "s32" else "random.b32"


def _result(type_):
    return "f16x2" if type_ == "f16" else type_


def _products(opcode, types, counts):
    """The types and the counts of registers are those of D, A, B and C."""
    starts = [0, *itertools.accumulate(counts[1:])]
    operands = ", ".join([vector("d", counts[0]), *map(vector, "aaa", counts[1:], starts)])
    is_first_of_its_kind = types[1] in FLOATS and ".row.col" in opcode and types[1] == types[2]
    for style in ("whole", "near_one")[: 1 + is_first_of_its_kind]:
        inputs = tuple(
            _kind(style, type_) for type_, count in zip(types[1:], counts[1:], strict=True) for _ in range(count)
        )
        terms = [*_shape(opcode)][2] * (style == "near_one")
        yield Form(
            opcode + " rounding" * bool(terms),
            f"{opcode} {operands};",
            inputs,
            (_result(types[0]),) * counts[0],
            terms=terms,
        )


def _mma():
    floats = "{.f16.f16.f16.f16,.f32.f16.f16.f32,.f32.bf16.bf16.f32,.f32.tf32.tf32.f32,.f64.f64.f64.f64}"
    eights = "{.e4m3,.e5m2}{.e4m3,.e5m2}"
    patterns = [
        f"{{.m8n8k4,.m16n8k4,.m16n8k8,.m16n8k16}}.row.col{floats}",
        ".m8n8k4{.row.row,.col.row,.col.col}{.f16.f16.f16.f16,.f32.f16.f16.f32}",
        ".m8n8k4.row.col.f32.f16.f16.f16",
        *(f"{{.m16n8k16,.m16n8k32}}.row.col.{type_}{eights}.{type_}" for type_ in ("f16", "f32")),
        "{.m8n8k16,.m16n8k16,.m16n8k32}.row.col{,.satfinite}.s32{.s8,.u8}{.s8,.u8}.s32",
        "{.m8n8k32,.m16n8k32,.m16n8k64}.row.col{,.satfinite}.s32{.s4.s4,.u4.s4,.u4.u4}.s32",
        "{.m8n8k128,.m16n8k128,.m16n8k256}.row.col.s32.b1.b1.s32{.and,.xor}.popc",
    ]
    for opcode in (opcode for pattern in patterns for opcode in spellings(f"mma.sync.aligned{pattern}")):
        types, (m, n, k) = [word for word in opcode.split(".") if word in _BITS], _shape(opcode)
        copies = 4 if (m, k, types[1]) == (8, 4, "f16") else 1
        counts = [
            _registers(copies * size, type_) for size, type_ in zip((m * n, m * k, k * n, m * n), types, strict=True)
        ]
        if all(counts):
            yield from _products(opcode, types, counts)


def _movers():
    rows = "mul.lo.u32 %t, %lane, 13; and.b32 %t, %t, 31; mad.lo.u32 %t, %t, 16, %shared;"
    for count, trans in itertools.product((1, 2, 4), ("", ".trans")):
        name = f"matrix.sync.aligned.m8n8.x{count}{trans}.shared.b16"
        code = f"{filling(512)} {rows} OP {vector('d', count)}, [%t];"
        yield scripted(f"ld{name}", code, "", "b32 " * count, image="random.b32")
        code = f"""{filling(512)} {rows} OP [%t], {vector("a", count)}; bar.sync 0;
            mad.lo.u32 %t, %lane, 16, %shared; ld.shared.v4.b32 {vector("d", 4)}, [%t];"""
        yield scripted(f"st{name}", code, "random.b32 " * count, "b32 " * 4, image="random.b32")
    code = f"{filling(512)} {rows} cvt.u64.u32 %w, %t; cvta.shared.u64 %w, %w; OP {{%d0}}, [%w];"
    yield scripted("ldmatrix.sync.aligned.m8n8.x1.b16", code, "", "b32", image="random.b32")
    yield scripted("movmatrix.sync.aligned.m8n8.trans.b16", "OP %d0, %a0;", "random.b32", "b32")


def _fragment_registers(part, opcode, type_):
    m, n, k = _shape(opcode)
    return 8 if part in "ab" and type_ == "f16" else _registers({"a": m * k, "b": k * n}.get(part, m * n), type_)


def _wmma_accesses():
    inputs = [f"{_WMMA_SHAPES}@{{.f16,.bf16,.s8}}", ".m16n16k16@.u8", ".m16n16k8@.tf32", ".m8n8k4@.f64"]
    inputs += [".m8n8k32@{.s4,.u4}", ".m8n8k128@.b1"]
    sums = [f"{_WMMA_SHAPES}@{{.f16,.f32,.s32}}", ".m16n16k8@.f32", ".m8n8k4@.f64", "{.m8n8k32,.m8n8k128}@.s32"]
    for part, pattern in [*itertools.product("ab", inputs), *itertools.product("cd", sums)]:
        verb = "store" if part == "d" else "load"
        for index, opcode in enumerate(spellings(f"wmma.{verb}.{part}.sync.aligned{_LAYOUTS}{pattern}")):
            type_ = opcode.split(".")[-1]
            count, register = _fragment_registers(part, opcode, type_), "f64" if type_ == "f64" else "b32"
            if part == "d":
                code = f"{filling(1024)} OP [%shared], {vector('a', count)}; bar.sync 0;"
                code += "".join(f"ld.shared.v2.b64 {vector('d', 2, 2 * at)}, [%own_shared+{16 * at}];" for at in (0, 1))
                kinds = ("near_one.f64 " if type_ == "f64" else "random.b32 ") * count
                yield scripted(opcode.replace("@", ".shared"), code, kinds, "b64 " * 4, image="random.b32")
            else:
                stride = f", {max(48, 256 // _BITS[type_])}" * (index % 2)
                code = f"OP {vector('d', count)}, [%image]{stride};"
                yield scripted(opcode.replace("@", ".global"), code, "", f"{register} " * count, image="random.b32")
    code = f"""cvta.global.u64 %w, %scratch; OP [%w], {vector("a", 8)}, 24; bar.sync 0;
        wmma.load.c.sync.aligned.row.m16n16k16.f32 {vector("d", 8)}, [%w], 24;"""
    yield scripted("wmma.store.d.sync.aligned.col.m16n16k16.f32", code, "random.b32 " * 8, "b32 " * 8)
    code = f"{filling(1024)} OP {vector('d', 8)}, [%shared], 24;"
    yield scripted("wmma.load.b.sync.aligned.row.m16n16k16.shared.f16", code, "", "b32 " * 8, image="random.b32")


def _wmma_products():
    aligned, some_layouts = ".sync.aligned", "{.row.col,.col.row}"
    patterns = [
        f"{aligned}{_LAYOUTS}{_LAYOUTS}{_WMMA_SHAPES}.f32.f32",
        f"{aligned}.row.col{_WMMA_SHAPES}{{.f16.f16,.f16.f32,.f32.f16}}",
        f"{aligned}{some_layouts}{_WMMA_SHAPES}{{.f32.bf16.bf16.f32,.s32.s8.s8.s32,.s32.u8.u8.s32.satfinite}}",
        f"{aligned}{some_layouts}{{.m16n16k8.f32.tf32.tf32.f32,.m8n8k4.f64.f64.f64.f64}}",
        f"{aligned}.row.col.m8n8k4{{.rn,.rz,.rm,.rp}}.f64.f64.f64.f64",
        f"{aligned}.row.col.m8n8k32{{.s32.s4.s4.s32,.s32.u4.u4.s32}}{{,.satfinite}}",
        f"{{.xor,.and}}.popc{aligned}.row.col.m8n8k128.s32.b1.b1.s32",
    ]
    for opcode in (opcode for pattern in patterns for opcode in spellings(f"wmma.mma{pattern}")):
        types = [word for word in opcode.split(".") if word in _BITS]
        types = [types[0], "f16", "f16", types[1]] if len(types) == 2 else types
        yield from _products(opcode, types, [*map(_fragment_registers, "dabc", [opcode] * 4, types)])


def _wgmma_form(columns, types, *, swizzle=1, start=0, base=0, is_a_held=False, keeps="1", last="", style="whole"):
    """`swizzle` and `base` are the descriptors' fields. A and B are read as their types from one image."""
    words = [word for word in types.split(".") if word in _BITS]
    depth, count = 256 // _BITS[words[1]], _registers(16 * columns, words[0])
    fields = swizzle << 62 | base << 49 | 1024 // 16 << 32 | (2048 if swizzle else 256) // 16 << 16
    describe = "".join(
        f"add.u32 %t, %shared, {offset + start}; bfe.u32 %t, %t, 4, 14; cvt.u64.u32 {name}, %t;"
        f"or.b64 {name}, {name}, {fields:#x};"
        for name, offset in (("%w", 24576), ("%v", 0))
    )
    sums = "".join(f"mov.b32 %d{index}, %a{4 + index % 4};" for index in range(count))
    code = f"""{filling(SHARED_BYTES)} {describe} {sums} setp.ne.u32 %q, %shared, 1; wgmma.fence.sync.aligned;
        OP {vector("d", count)}, {vector("a", 4) if is_a_held else "%w"}, %v, {keeps}{last};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    name = f"wgmma.mma_async.sync.aligned.m64n{columns}k{depth}{types} {style} {'held' if is_a_held else 'shared'}"
    name += f" swizzle {swizzle} at {start} base {base}, {keeps}{last}"
    inputs = f"{_kind(style, words[1])} " * 4 + f"{_kind(style, words[0])} " * 4
    terms = depth * (style == "near_one")
    return scripted(name, code, inputs, f"{_result(words[0])} " * count, image=_kind(style, words[2]), terms=terms)


def _wgmma():
    for swizzle in range(4):
        yield _wgmma_form(16, ".f32.f16.f16", swizzle=swizzle, last=", 1, 1, 0, 0")
        yield _wgmma_form(72, ".f16.f16.f16", swizzle=swizzle, last=", 1, 1, 1, 1")
        yield _wgmma_form(8, ".f32.bf16.bf16", swizzle=swizzle, last=", -1, 1, 1, 0", keeps="0")
        yield _wgmma_form(8, ".f32.tf32.tf32", swizzle=swizzle, last=", 1, -1", keeps="%q")
    for swizzle, start, base in ((1, 96, 0), (2, 32, 0), (1, 384, 3), (1, 384, 0), (2, 128, 1), (3, 128, 1)):
        yield _wgmma_form(8, ".f16.f16.f16", swizzle=swizzle, start=start, base=base, last=", 1, 1, 0, 0")
    yield _wgmma_form(256, ".f16.f16.f16", is_a_held=True, last=", -1, -1, 0")
    yield _wgmma_form(24, ".f32.bf16.bf16", is_a_held=True, last=", 1, 1, 1")
    for types in spellings("{.f16,.f32}{.e4m3,.e5m2}{.e4m3,.e5m2}") + spellings(".f32.tf32.tf32"):
        yield _wgmma_form(8, types, is_a_held=True, last=", 1, 1")
    yield _wgmma_form(8, ".f32.e4m3.e4m3", last=", -1, 1")
    for types in spellings("{,.satfinite}.s32{.s8.s8,.u8.s8,.u8.u8}") + spellings(".s32.b1.b1.and.popc"):
        yield _wgmma_form(8, types, is_a_held="u8.s8" in types)
    for types in (".f32.f16.f16", ".f16.f16.f16", ".f32.bf16.bf16", ".f32.tf32.tf32", ".f32.e4m3.e4m3"):
        yield _wgmma_form(8, types, style="near_one", last=", 1, 1" + ", 0, 0" * types.endswith("16"))


FAMILIES = {
    "mma": Family([*_mma(), *_movers()], threads=32, forms_in_kernel=80),
    "wmma": Family([*_wmma_accesses(), *_wmma_products()], threads=32, forms_in_kernel=80),
    "wgmma": Family([*_wgmma()], forms_in_kernel=25),
}
