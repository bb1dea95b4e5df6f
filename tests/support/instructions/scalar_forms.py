"""The instructions that each thread computes alone."""

from support.instructions.forms import Family, plain, scripted, spellings

_INTEGERS = "{.u16,.u32,.u64,.s16,.s32,.s64}"
_WORDS = "{.u32,.u64,.s32,.s64}"
_UNTYPED = "{.b16,.b32,.b64}"
_HALVES = "{.f16,.f16x2,.bf16,.bf16x2}"
_ROUNDINGS = "{,.rn,.rz,.rm,.rp}"
_SIGNS = "{.u32,.s32}"


def _each(pattern, signature):
    """The signature gives the kinds of the result and the operands. T is the last type, D the one before, W twice T."""
    for opcode in spellings(pattern):
        before, last = opcode.split(".")[-2:]
        kinds = {"T": last, "D": before, "W": {"16": "b32"}.get(last[1:], "b64")}
        yield plain(opcode, *(kinds.get(word, word) for word in signature.split()))


def _integers():
    yield from _each(f"{{add,sub,min,max,div,rem,mul.lo,mul.hi}}{_INTEGERS}", "T T T")
    yield from _each("{add,min,max}{.u16x2,.s16x2}", "T T T")
    yield from _each("{min,max}.relu{.s32,.s16x2}", "T T T")
    yield from _each("{add,sub}.sat.s32", "T T T")
    yield from _each(f"mul24{{.lo,.hi}}{_SIGNS}", "T T T")
    yield from _each("mul.wide{.u16,.s16,.u32,.s32}", "W T T")
    yield from _each("mad.wide{.u16,.s16,.u32,.s32}", "W T T W")
    yield from _each(f"{{mad.lo,mad.hi,sad}}{_INTEGERS}", "T T T T")
    yield from _each(f"mad24{{.lo,.hi}}{_SIGNS}", "T T T T")
    yield from _each("{mad,mad24}.hi.sat.s32", "T T T T")
    yield from _each("{abs,neg}{.s16,.s32,.s64}", "T T")
    yield from _each(f"{{dp4a,dp2a.lo,dp2a.hi}}{_SIGNS}{_SIGNS}", "b32 b32 b32 b32")
    # Each form gets a carry from an addition or a subtraction, and its own carry is read after it.
    for opcode in spellings(
        f"{{add.cc,addc,addc.cc,sub.cc,subc,subc.cc,mad.lo.cc,mad.hi.cc,madc.lo,madc.hi.cc}}{_WORDS}"
    ):
        type_, third = opcode[-3:], ", %a2" * opcode.startswith("mad")
        for other in ("add", "sub"):
            code = f"{other}.cc.u32 %t, %a3, %a4; OP %d0, %a0, %a1{third}; {other}c.u32 %d1, 0, 0;"
            yield scripted(f"{opcode} amid {other}", code, f"{type_} {type_} {type_} u32 u32", f"{type_} u32")


def _bits():
    yield from _each("{and,or,xor}{.pred,.b16,.b32,.b64}", "T T T")
    yield from _each("{not,cnot}{.pred,.b16,.b32,.b64}", "T T")
    yield from _each(f"{{shl,shr}}{_UNTYPED}", "T T amount")
    yield from _each(f"shr{_INTEGERS}", "T T amount")
    yield from _each("shf{.l,.r}{.clamp,.wrap}.b32", "T T T amount")
    yield from _each("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "b32 random.b32 random.b32 random.b32")
    yield from _each("{popc,clz}{.b32,.b64}", "u32 T")
    yield from _each(f"bfind{{,.shiftamt}}{_WORDS}", "u32 T")
    yield from _each("brev{.b32,.b64}", "T T")
    yield from _each("fns.b32", "T T lane offset")
    yield from _each(f"bfe{_WORDS}", "T T byte byte")
    yield from _each("bfi{.b32,.b64}", "T T T byte byte")
    yield from _each(f"szext{{.clamp,.wrap}}{_SIGNS}", "T T amount")
    yield from _each("bmsk{.clamp,.wrap}.b32", "T amount amount")
    for table in (0x00, 0x01, 0x1A, 0x6A, 0x80, 0x96, 0xB8, 0xCC, 0xE8, 0xEA, 0xFE, 0xFF):
        yield scripted(f"lop3.b32 {table:#x}", f"OP %d0, %a0, %a1, %a2, {table};", "b32 b32 b32", "b32")
    for opcode in spellings("lop3{.and,.or}.b32"):
        yield scripted(opcode, "OP %d0|%d1, %a0, %a1, %a2, 0x80, %a3;", "b32 b32 b32 pred", "b32 pred")


def _comparisons():
    of_floats = "{.eq,.ne,.lt,.le,.gt,.ge,.equ,.neu,.ltu,.leu,.gtu,.geu,.num,.nan}"
    yield from _each(f"setp{{.eq,.ne,.lt,.le,.gt,.ge,.lo,.ls,.hi,.hs}}{_INTEGERS}", "pred T T")
    yield from _each(f"setp{{.eq,.ne}}{_UNTYPED}", "pred T T")
    yield from _each(f"setp{of_floats}{{.f32,.ftz.f32,.f64,.f16,.ftz.f16,.bf16}}", "pred T T")
    for opcode in spellings("setp{.lt,.neu}{,.and,.or,.xor}{,.ftz}{.s32,.f32,.f64,.f16x2,.bf16x2}"):
        type_, third = opcode.split(".")[-1], ", !%a2" * any(word in opcode for word in ("and", "or"))
        yield scripted(f"{opcode} p|q", f"OP %d0|%d1, %a0, %a1{third};", f"{type_} {type_} pred", "pred pred")
    types = "{.u16,.s16,.u32,.s32,.f32,.f16,.bf16,.f16x2,.bf16x2}{.b16,.u32,.s64,.f32,.f64,.f16,.bf16,.f16x2,.bf16x2}"
    yield from _each(f"set{{.ne,.gtu.ftz}}{types}", "D T T")
    yield from _each("set.le{.and,.or,.xor}{.u32,.f32,.f16x2}{.s32,.f32,.f16x2}", "D T T pred")
    yield from _each("selp{.b16,.u32,.s64,.f32,.f64}", "T T T pred")
    yield from _each("slct{,.ftz}{.b16,.u32,.s64,.f32,.f64}{.s32,.f32}", "D D D T")
    yield from _each("testp{.finite,.infinite,.number,.notanumber,.normal,.subnormal}{.f32,.f64}", "pred T")


def _floats():
    yield from _each(f"{{add,sub,mul}}{_ROUNDINGS}{{,.ftz}}{{,.sat}}{{.f32,.f64}}", "T T T")
    yield from _each(f"fma{_ROUNDINGS}{{,.ftz}}{{,.sat}}{{.f32,.f64}}", "T T T T")
    yield from _each("mad{.rn,.rm}{,.ftz.sat}{.f32,.f64}", "T T T T")
    yield from _each("div{.rn,.rz,.rm,.rp,.approx,.full}{,.ftz}{.f32,.f64}", "T T T")
    yield from _each("{rcp,sqrt}{.rn,.rz,.rm,.rp,.approx}{.f32,.ftz.f32,.f64}", "T T")
    yield from _each("rcp.approx.ftz.f64", "T T")
    yield from _each("{rsqrt,sin,cos,lg2,ex2,tanh}.approx{,.ftz}{.f32,.f64}", "T T")
    yield from _each("{abs,neg}{,.ftz}{.f32,.f64}", "T T")
    yield from _each("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}{.f32,.f64}", "T T T")
    yield from _each("copysign{.f32,.f64}", "T T T")


def _halves():
    yield from _each(f"{{add,sub,mul}}{{,.rn}}{{,.ftz}}{{,.sat}}{_HALVES}", "T T T")
    yield from _each(f"fma.rn{{,.ftz}}{{,.sat,.relu}}{_HALVES}", "T T T T")
    yield from _each(f"{{abs,neg,ex2.approx,tanh.approx}}{{,.ftz}}{_HALVES}", "T T")
    yield from _each(f"{{min,max}}{{,.ftz}}{{,.NaN}}{{,.xorsign.abs}}{_HALVES}", "T T T")


def _conversions():
    integers, floats = "{.u8,.s8,.u16,.s16,.u32,.s32,.u64,.s64}", "{.f16,.bf16,.f32,.f64}"
    yield from _each(f"cvt{{,.sat}}{integers}{integers}", "D T")
    for source in spellings(floats):
        yield from _each(f"cvt{{.rni,.rzi,.rmi,.rpi}}{integers}{source}", "D T")
        yield from _each(f"cvt{{.rmi.ftz,.rpi.ftz,.rni.sat}}{{.u8,.s32,.u64}}{source}", "D T")
    for result in spellings(floats):
        yield from _each(f"cvt{{.rn,.rz,.rm,.rp}}{result}{integers}", "D T")
        yield from _each(f"cvt{{.rn.sat,.rz.ftz}}{result}{{.s32,.u64}}", "D T")
        yield from _each(f"cvt{{,.rn,.rz,.rm,.rp,.rni,.rzi,.rmi,.rpi}}{{,.ftz}}{{,.sat}}{result}{floats}", "D T")
    yield from _each("cvt{.rn,.rz}{.relu,.satfinite,.relu.satfinite}{.f16,.bf16}.f32", "D T")
    yield from _each("cvt{.rn,.rz}{,.relu}{,.satfinite}{.f16x2,.bf16x2}.f32", "D T T")
    yield from _each("cvt{.rna,.rn,.rz}{,.satfinite}{,.relu}.tf32.f32", "D T")
    yield from _each("cvt.rn.satfinite{,.relu}{.e4m3x2,.e5m2x2}.f32", "D T T")
    yield from _each("cvt.rn.satfinite{,.relu}{.e4m3x2,.e5m2x2}.f16x2", "D T")
    yield from _each("cvt.rn{,.relu}.f16x2{.e4m3x2,.e5m2x2}", "D T")
    yield from _each("cvt.pack.sat{.u16,.s16}.s32", "b32 T T")
    yield from _each("cvt.pack.sat{.u8,.s8,.u4,.s4,.u2,.s2}.s32.b32", "b32 s32 offset b32")


def _video():
    signs = "{.u32.u32.u32,.s32.s32.s32,.u32.s32.u32,.s32.u32.s32}"
    simd = spellings(f"{{vadd,vsub,vavrg,vabsdiff,vmin,vmax}}{{2,4}}{signs}{{,.sat,.add}}")
    simd += spellings("vset{2,4}{.u32.u32,.s32.s32,.u32.s32}{.eq,.ne,.lt,.le,.gt,.ge}")
    simd += spellings("vset{2,4}.s32.u32.lt.add")
    yield from (plain(opcode, "b32", "b32", "b32", "b32") for opcode in simd)
    for count, operands in ((2, "%d0.h1, %a0.h03, %a1.h12"), (4, "%d0.b20, %a0.b7140, %a1.b2265")):
        for opcode in spellings(f"{{vsub{count}.s32.s32.s32,vset{count}.u32.u32.lt}}{{,.add}}"):
            yield scripted(f"{opcode} of parts", f"OP {operands}, %a2;", "b32 b32 b32", "b32")
    scalar = spellings(f"{{vadd,vsub,vabsdiff,vmin,vmax}}{signs}")
    scalar += spellings("{vshl,vshr}{.u32.u32,.s32.s32,.u32.s32}.u32{.clamp,.wrap}")
    for opcode in [*scalar, *spellings("vset{.u32.u32,.s32.u32}{.eq,.lt}")]:
        second = "amount" if opcode.startswith("vsh") else "b32"
        yield plain(opcode, "b32", "b32", second)
        yield plain(f"{opcode}.add", "b32", "b32", second, "b32")
        yield scripted(f"{opcode} of parts", "OP %d0.b1, %a0.b2, %a1.h0, %a2;", f"b32 {second} b32", "b32")
    yield from _each("{vadd,vsub,vabsdiff,vmin,vmax}.s32.s32.s32.sat", "b32 b32 b32")
    yield from _each("{vadd,vsub}.s32.s32.s32.sat.add", "b32 b32 b32 b32")
    yield from _each("{vmin,vmax}{.u32.u32.u32,.s32.s32.s32}{.min,.max}", "b32 b32 b32 b32")


FAMILIES = {
    "integers": Family([*_integers(), *_bits()], blocks=2),
    "comparisons": Family([*_comparisons()], blocks=2),
    "floats": Family([*_floats(), *_halves()], blocks=2),
    "conversions": Family([*_conversions()], blocks=2),
    "video": Family([*_video()]),
}
