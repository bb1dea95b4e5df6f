"""The instructions that move data, branch, or make threads meet."""

from support.instructions.forms import BARRIER, Family, scripted, spellings, vector, with_barrier
from support.instructions.operands import bits_in

_PLACES = {".global": "%own_global", ".shared": "%own_shared", ".local": "stack", "": "%w"}
_GENERIC = "cvt.u64.u32 %w, %own_shared; cvta.shared.u64 %w, %w;"
# The two halves of a warp each work on their own.
_MASKS = {"": "mov.b32 %u, -1;", " by halves": "and.b32 %u, %lane, 16; shl.b32 %u, 0xffff, %u;"}
_FOUR_WORDS = "random.b32 " * 4


def _moves():
    for whole, part, count in (("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)):
        yield scripted(f"mov.{whole} from {part}", f"OP %d0, {vector('a', count)};", f"{part} " * count, whole)
        yield scripted(f"mov.{whole} to {part}", f"OP {vector('d', count)}, %a0;", whole, f"{part} " * count)
    yield scripted("mov.b128", ".reg .b128 %r; OP %r, {%a0, %a1}; OP {%d1, %d0}, %r;", "b64 b64", "b64 b64")
    yield scripted("mov.b64 to a half", "OP {_, %d0}, %a0;", "b64", "b32")
    yield scripted("mov.pred", "OP %d0, %a0;", "pred", "pred")
    for type_, literal in (("f32", "0f3FC00001"), ("f32", "0.1"), ("f64", "-1e-3"), ("s16", "-2"), ("u64", "0x7f<<40")):
        yield scripted(f"mov.{type_} {literal}", f"OP %d0, {literal};", "", type_)
    for register in spellings("%{lanemask_eq,lanemask_lt,lanemask_le,lanemask_gt,lanemask_ge,ntid.x,tid.y,ctaid.x}"):
        yield scripted(f"mov.u32 {register}", f"OP %d0, {register};", "", "u32")
    addresses = {"global": "cvta.global.u64 %w, %scratch;", "shared": _GENERIC, "local": "cvta.local.u64 %w, stack;"}
    for space, code in addresses.items():
        tests = "".join(f"OP.{other} %d{index}, %w;" for index, other in enumerate(addresses))
        yield scripted(f"isspacep of {space}", code + tests, "", "pred pred pred")
    code = f"{_GENERIC} OP %w, %w; cvt.u32.u64 %t, %w; sub.u32 %d0, %t, %shared;"
    yield scripted("cvta.to.shared.u64", code, "", "u32")
    code = "st.shared.b32 [%own_shared], %a0; OP %t, %own_shared, 0; ld.shared::cluster.b32 %d0, [%t];"
    yield scripted("mapa.shared::cluster.u32", code, "b32", "b32")


def _control():
    yield scripted("bra", "mov.b32 %d0, 1; @!%a0 bra over; mov.b32 %d0, 2; over: bar.warp.sync -1;", "pred", "b32")
    cases = "".join(f"case{index}: add.u32 %d0, %d0, {3**index};" for index in range(4))
    code = f"mov.b32 %d0, 0; cases: .branchtargets case2, case0, case3, case1; OP %a0, cases; {cases} bar.warp.sync -1;"
    yield scripted("brx.idx", code, "few", "b32")
    code = ".param .b32 term; .param .b32 sum; st.param.b32 [term], %a0; OP (sum), triple, (term);"
    yield scripted("call.uni", code + "ld.param.b32 %d0, [sum];", "b32", "b32")


def _loads_and_stores():
    for space, place in _PLACES.items():
        fill = f"{_GENERIC * (not space)} st{space}.v4.b32 [{place}], {vector('a', 4)};"
        for type_ in ("u8", "s8", "b8", "u16", "s16", "u32", "s32", "u64"):
            for register in {".global": ("b16", "b32", "b64")}.get(space, ("b64",)):
                load, store = f"OP %d0, [{place}+8];", f"OP [{place}+8], %a4; ld{space}.b64 %d0, [{place}+8];"
                yield scripted(f"ld{space}.{type_} to {register}", fill + load, _FOUR_WORDS, register)
                if type_[0] == "u":
                    yield scripted(f"st{space}.{type_} from {register}", fill + store, _FOUR_WORDS + register, "b64")
        for count, type_ in ((4, "s8"), (2, "u16"), (4, "s16"), (2, "f32"), (4, "b32"), (2, "f64")):
            register = f"b{max(bits_in(type_), 32)}"
            load = f"OP {vector('d', count)}, [{place}];"
            yield scripted(f"ld{space}.v{count}.{type_}", fill + load, _FOUR_WORDS, f"{register} " * count)
            store = f"OP [{place}], {vector('a', count, 4)}; ld{space}.v2.b64 {{%d0, %d1}}, [{place}];"
            yield scripted(f"st{space}.v{count}.{type_}", fill + store, _FOUR_WORDS + f"{register} " * count, "b64 b64")
    for load, store, fence in (
        ("ld.volatile", "st.volatile", "membar.gl"),
        ("ld.acquire.gpu", "st.release.gpu", "fence.acq_rel.cta"),
        ("ld.relaxed.sys", "st.relaxed.cta", "fence.sc.sys"),
    ):
        code = f"{store}.global.b32 [%own_global], %a0; {fence}; OP %d0, [%own_global];"
        yield scripted(f"{load}.global.b32", code, "b32", "b32")
    for opcode in ("ldu.global.b32", "ld.global.nc.L1::no_allocate.L2::128B.b32"):
        yield scripted(opcode, "OP %d0, [%image+12];", "", "b32", image="random.b32")
    hints = """prefetch.global.L2 [%image]; prefetchu.L1 [%image]; griddepcontrol.wait; pmevent 1; nanosleep.u32 20;
        applypriority.global.L2::evict_normal [%scratch], 128; cp.async.bulk.prefetch.L2.global [%image], 16;"""
    yield scripted("ld.global.b32 after hints", hints + "OP %d0, [%image];", "", "b32", image="random.b32")
    code = "createpolicy.fractional.L2::evict_last.b64 %w, 1.0; OP %d0, [%image], %w;"
    yield scripted("ld.global.L2::cache_hint.b32", code, "", "b32", image="random.b32")


def _atomics():
    updates = spellings("{.add,.min,.max,.inc,.dec}{.u32,.s32,.u64,.s64}") + spellings(
        "{.and,.or,.xor,.exch}{.b32,.b64}"
    )
    updates += spellings(".add{.f32,.f64,.noftz.f16,.noftz.f16x2,.noftz.bf16,.noftz.bf16x2}")
    for space in (".global", ".shared"):
        place = f"[{_PLACES[space]}]"
        for update in updates + spellings(".cas{.b16,.b32,.b64}"):
            type_ = update.split(".")[-1]
            before, after = (
                text.format(f"{space}.b{bits_in(type_)}", place) for text in ("st{} {}, %a0;", "ld{} %d0, {};")
            )
            atom = f"{before} OP %d1, {place}, %a1{', %a2' * ('cas' in update)}; {after}"
            yield scripted(f"atom{space}{update}", atom, f"{type_} " * 3, f"{type_} " * 2)
            yield scripted(f"red{space}{update}", f"{before} OP {place}, %a1; {after}", f"{type_} " * 2, type_)
        for update, operands in (("exch", "%new"), ("cas", "%expected, %new")):
            code = f""".reg .b128 %expected, %new; mov.b128 %expected, {{%a2, %a1}}; mov.b128 %new, {{%a1, %a0}};
                st{space}.v2.b64 {place}, {{%a0, %a1}}; OP %new, {place}, {operands}; mov.b128 {{%d0, %d1}}, %new;
                ld{space}.v2.b64 {{%d2, %d3}}, {place};"""
            yield scripted(f"atom{space}.{update}.b128", code, "b64 " * 3, "b64 " * 4)
    vectors = spellings("{.add,.min,.max}.noftz{.v2.f16,.v4.bf16,.v2.bf16x2,.v4.f16x2}") + spellings(
        ".add{.v2,.v4}.f32"
    )
    for update in vectors:
        count, type_ = int(update.split(".")[-2][1]), update.split(".")[-1]
        moved = f"global.v{count}.b{bits_in(type_)}"
        code = f"""st.{moved} [%own_global], {vector("a", count)}; OP {vector("d", count)}, [%own_global],
            {vector("a", count, count)}; ld.{moved} {vector("d", count, count)}, [%own_global];"""
        yield scripted(f"atom.global{update}", code, f"{type_} " * 2 * count, f"{type_} " * 2 * count)
    for opcode in spellings("red.relaxed.cta.shared{.add.u32,.max.s32,.xor.b32}"):
        code = "bar.sync 0; st.shared.b32 [%own_shared], 0; bar.sync 0; OP [%shared], %a0; bar.sync 0;"
        yield scripted(f"{opcode} by all", code + "ld.shared.b32 %d0, [%shared]; bar.sync 0;", "b32", "b32")


def _warps():
    for opcode in spellings("shfl.sync{.up,.down,.bfly,.idx}.b32"):
        for width in (32, 8, 2):
            limits = 32 - width << 8 | (0 if "up" in opcode else 31)
            code = f"OP %d0|%d1, %a0, %a1, {limits}, -1;"
            yield scripted(f"{opcode} in {width}", code, "b32 amount", "b32 pred")
        yield scripted(f"{opcode} in any", "OP %d0|%d1, %a0, %a1, %a2, -1;", "b32 few random.b32", "b32 pred")
    for note, mask in _MASKS.items():
        for limit in (0, 1, 16):  # so that all, most or half of the lanes agree
            for opcode in spellings("vote.sync{.all.pred,.any.pred,.uni.pred,.ballot.b32}"):
                code = f"{mask} setp.ge.u32 %p, %a0, {limit}; OP %d0, %p, %u; OP %d1, !%p, %u;"
                yield scripted(f"{opcode} from {limit}{note}", code, "lane", f"{opcode.split('.')[-1]} " * 2)
            code = f"{mask} min.u32 %t, %a0, {limit}; mul.wide.u32 %w, %t, 0x80000000; shl.b64 %w, %w, 1;"
            for type_, value in (("b32", "%t"), ("b64", "%w")):
                name = f"sync.{type_} up to {limit}{note}"
                yield scripted(f"match.any.{name}", f"{code} OP %d0, {value}, %u;", "lane", "b32")
                yield scripted(f"match.all.{name}", f"{code} OP %d0|%d1, {value}, %u;", "lane", "b32 pred")
        for opcode in spellings("redux.sync{.add,.min,.max}{.u32,.s32}") + spellings("redux.sync{.and,.or,.xor}.b32"):
            yield scripted(opcode + note, f"{mask} OP %d0, %a0, %u;", "b32", "b32")
    yield scripted("elect.sync", "OP %d0|%d1, -1;", "", "b32 pred")
    yield scripted("activemask.b32", "bar.warp.sync -1; OP %d0;", "", "b32")


def _barriers():
    for opcode in spellings("{bar,barrier.cta}.red{.popc.u32,.and.pred,.or.pred}"):
        for limit in (0, 16):
            code, type_ = f"setp.ge.u32 %p, %a0, {limit}; OP %d0, 1, %p; OP %d1, 2, 128, !%p;", opcode.split(".")[-1]
            yield scripted(f"{opcode} from {limit}", code, "lane", f"{type_} {type_}")
    swap = "xor.b32 %t, %thread, 64; mad.lo.u32 %t, %t, 32, %shared;"
    code = f"""{swap} bar.sync 0; setp.lt.u32 %p, %thread, 64; mov.b32 %d0, 0; @%p st.shared.b32 [%own_shared], %a0;
        @%p OP 3, 128; @!%p bar.sync 3, 128; @!%p ld.shared.b32 %d0, [%t]; bar.sync 0;"""
    yield scripted("bar.arrive", code, "b32", "b32")
    code = f"{swap} st.shared.b32 [%own_shared], %a0; OP.arrive; OP.wait; ld.shared.b32 %d0, [%t]; bar.sync 0;"
    yield scripted("barrier.cluster", code, "b32", "b32")
    # %d0 says whether the phase has ended too early, and %d1 whether it has ended after the last step.
    arrive, first = f"mbarrier.arrive.shared.b64 %v, {BARRIER}", "@%q mbarrier"
    for name, count, early, last in (
        ("arrive", 256, f"{arrive};", f"{arrive};"),
        ("arrive with a count", 384, f"{arrive};", f"{arrive}, 2;"),
        ("arrive.noComplete", 384, f"mbarrier.arrive.noComplete.shared.b64 %v, {BARRIER}, 2;", f"{arrive};"),
        (
            "expect_tx",
            128,
            f"{first}.expect_tx.shared.b64 {BARRIER}, 48; bar.sync 0; {arrive};",
            f"{first}.complete_tx.shared.b64 {BARRIER}, 48;",
        ),
    ):
        tests = [f"bar.sync 0; mbarrier.test_wait.shared.b64 %d{index}, {BARRIER}, %v; bar.sync 0;" for index in (0, 1)]
        parities = "".join(f"mbarrier.test_wait.parity.shared.b64 %d{2 + bit}, {BARRIER}, {bit};" for bit in (0, 1))
        yield scripted(
            f"mbarrier.{name}", with_barrier(count, early + tests[0] + last + tests[1] + parities), "", "pred " * 4
        )
    test = f"bar.sync 0; mbarrier.test_wait.parity.shared.b64 %d0, {BARRIER}, 1;"
    code = f"{arrive}; OP %v, {BARRIER}; bar.sync 0; {arrive}; {test}"
    yield scripted("mbarrier.arrive_drop.shared.b64", with_barrier(256, code), "", "pred")
    code = f"mov.b32 %d0, 0; {first}.arrive.noComplete.shared.b64 %v, {BARRIER}, 2; @%q OP %d0, %v;"
    yield scripted("mbarrier.pending_count.b64", with_barrier(7, code), "", "b32")


def _copies():
    start = f"st.shared.v4.b32 [%own_shared], {vector('a', 4)}; mad.wide.u32 %w, %thread, 16, %image;"
    end = f"ld.shared.v4.b32 {vector('d', 4)}, [%own_shared];"
    shape = {"inputs": _FOUR_WORDS + "few pred", "outputs": "b32 " * 4, "image": "random.b32"}
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        for note, read in (("", ""), (" in part", ", %t"), (" or nothing", ", %a5")):
            wait = "cp.async.commit_group; cp.async.wait_group 0;" if read else "cp.async.wait_all;"
            code = f"{start} mul.lo.u32 %t, %a4, {size // 3}; OP [%own_shared], [%w], {size}{read}; {wait} {end}"
            yield scripted(f"cp.async.{cache}.shared.global {size}{note}", code, **shape)
    wait = f"again: mbarrier.try_wait.parity.shared.b64 %p, {BARRIER}, 0; @!%p bra again;"
    copy = "cp.async.cg.shared.global [%own_shared], [%w], 16;"
    for opcode, arrive in (("noinc.shared", ""), ("shared", f"mbarrier.arrive.shared.b64 _, {BARRIER};")):
        code = with_barrier(128, f"{start} {copy} OP {BARRIER}; {arrive} {wait} {end}")
        yield scripted(f"cp.async.mbarrier.arrive.{opcode}.b64", code, **shape)
    code = f"""{start} fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, {BARRIER}, 16;
        OP [%own_shared], [%w], 16, {BARRIER}; {wait} {end}"""
    yield scripted(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes", with_barrier(128, code), **shape
    )
    updates = spellings("{.add,.min,.inc}.u32") + spellings(".add{.f32,.f64,.noftz.f16,.noftz.bf16}")
    for update in ("", *updates, ".max.s64", ".xor.b32", ".max.f16"):
        type_ = update.split(".")[-1] or "b64"
        kind = type_ + "x2" * type_.endswith("16")
        count = 128 // bits_in(kind)
        moved = f"v{count}.b{bits_in(kind)}"
        code = f"""st.global.{moved} [%own_global], {vector("a", count)};
            st.shared.{moved} [%own_shared], {vector("a", count, count)}; fence.proxy.async;
            OP [%own_global], [%own_shared], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
            fence.proxy.async; ld.volatile.global.{moved} {vector("d", count)}, [%own_global];"""
        opcode = f"cp{'.reduce' * bool(update)}.async.bulk.global.shared::cta.bulk_group{update}"
        yield scripted(opcode, code, f"{kind} " * 2 * count, f"{kind} " * count)


FAMILIES = {
    "memory": Family([*_moves(), *_control(), *_loads_and_stores()], threads=32),
    "atomics": Family([*_atomics()]),
    "warps": Family([*_warps()]),
    "barriers": Family([*_barriers()]),
    "copies": Family([*_copies()]),
}
