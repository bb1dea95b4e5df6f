"""What a form is, and how many forms become one kernel."""

import itertools
import re
from dataclasses import dataclass

from support.instructions.operands import bits_in

SHARED_BYTES, SCRATCH_BYTES, MAP_BYTES = 40960, 4096, 128
BARRIER = "[%shared+8192]"


@dataclass(frozen=True)
class TensorMap:
    """The arguments of cuTensorMapEncodeTiled or, with the lower and upper corners, of cuTensorMapEncodeIm2col."""

    type: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...]
    swizzle: int
    fills_nan: bool
    corners: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Form:
    """Each thread runs `code`, which reads %a0, %a1 and so on, and writes %d0, %d1 and so on.

    It may use %thread and %lane; the block's memory at %shared and %scratch; and the thread's own 32 bytes of those
    at %own_shared and %own_global. If `image` names a kind, %image points to SHARED_BYTES of it in global memory.
    """

    name: str
    code: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    image: str = ""
    terms: int = 0  # how many products each result sums, if their sum is not exact
    tensor: TensorMap | None = None  # of %scratch; %map points to it


@dataclass(frozen=True)
class Family:
    forms: list[Form]
    threads: int = 128
    blocks: int = 1
    forms_in_kernel: int = 250


def spellings(pattern):
    """Expands `add{.rn,.rz,}{.sat,}.f32`. ptxas is left to refuse what is no instruction."""
    parts = [part.split(",") for part in re.split("[{}]", pattern)]
    return ["".join(choice) for choice in itertools.product(*parts)]


def plain(opcode, result, *inputs):
    operands = ", ".join(f"%a{index}" for index in range(len(inputs)))
    return Form(opcode, f"{opcode} %d0, {operands};", inputs, (result,))


def scripted(name, code, inputs, outputs, **others):
    """In the code, OP stands for the name's first word."""
    return Form(name, code.replace("OP", name.split()[0]), tuple(inputs.split()), tuple(outputs.split()), **others)


def vector(letter, count, first=0):
    return "{" + ", ".join(f"%{letter}{index}" for index in range(first, first + count)) + "}"


def filling(size):
    """Copies the start of the image to shared memory."""
    return f"""bar.sync 0; shl.b32 %t, %thread, 4; mov.u32 %u, %ntid.x;
        fill: cvt.u64.u32 %w, %t; add.u64 %w, %w, %image; ld.global.v2.b64 {{%w, %v}}, [%w];
        add.u32 %t, %t, %shared; st.shared.v2.b64 [%t], {{%w, %v}}; sub.u32 %t, %t, %shared; mad.lo.u32 %t, %u, 16, %t;
        setp.lt.u32 %p, %t, {size}; @%p bra fill; fence.proxy.async; bar.sync 0;"""


def with_barrier(count, code):
    """%q is true in the first thread alone."""
    start = f"setp.eq.u32 %q, %thread, 0; @%q mbarrier.init.shared.b64 {BARRIER}, {count}; fence.proxy.async;"
    return f"{start} bar.sync 0; {code} bar.sync 0; @%q mbarrier.inval.shared.b64 {BARRIER};"


def size_of(kind):
    return bits_in(kind) // 8


class Kernel:
    """Each block has its own part of the inputs and of the results. In it, each operand is a column of threads."""

    def __init__(self, forms, threads):
        self.forms, self.threads = forms, threads
        self.columns = sorted({(kind, at) for form in forms for at, kind in enumerate(form.inputs)})
        self.images = sorted({form.image for form in forms} - {""})
        self.tensors = [form.tensor for form in forms if form.tensor]
        self.scratch_bytes = SCRATCH_BYTES + MAP_BYTES * len(self.tensors)
        self.input_bytes = threads * sum(size_of(kind) for kind, _ in self.columns) + SHARED_BYTES * len(self.images)
        self.result_bytes = threads * sum(size_of(kind) for form in forms for kind in form.outputs)

    def lines(self):
        """The last line closes the kernel, and before it each form has one line."""
        lines, offset = [*self._start()], SHARED_BYTES * len(self.images)
        for index, (kind, _) in enumerate(self.columns):
            place = f"[%in{size_of(kind)}+{offset}]"
            load = f"ld.global.b{bits_in(kind)} %x{index}, {place};"
            if kind == "pred":
                load = f"ld.global.b32 %t, {place}; setp.ne.b32 %x{index}, %t, 0;"
            lines.append(f".reg .{_register(kind)} %x{index}; {load}")
            offset += self.threads * size_of(kind)
        offset = 0
        for form in self.forms:
            lines.append(self._line(form, offset))
            offset += self.threads * sum(map(size_of, form.outputs))
        return [*lines, "ret; }"]

    def _line(self, form, offset):
        code = re.sub(r"%a(\d+)", lambda a: f"%x{self.columns.index((form.inputs[int(a[1])], int(a[1])))}", form.code)
        if form.image:
            code = f"add.u64 %image, %in, {SHARED_BYTES * self.images.index(form.image)}; {code}"
        if form.tensor:
            start = SCRATCH_BYTES + MAP_BYTES * self.tensors.index(form.tensor)
            code = f"add.u64 %map, %scratch, {start}; cvta.global.u64 %map, %map; {code}"
        for index, kind in enumerate(form.outputs):
            value, convert = ("%t", f"selp.b32 %t, 1, 0, %d{index};") if kind == "pred" else (f"%d{index}", "")
            store = f"st.global.b{bits_in(kind)} [%out{size_of(kind)}+{offset}], {value};"
            code = f".reg .{_register(kind)} %d{index}; {code} {convert} {store}"
            offset += self.threads * size_of(kind)
        return "{ " + " ".join(code.split()) + " }"

    def _start(self):
        yield from (".version 8.7", ".target sm_90a", ".address_size 64")
        yield ".func (.param .b32 sum) triple(.param .b32 term) { .reg .b32 %r; ld.param.b32 %r, [term];"
        yield "mul.lo.u32 %r, %r, 3; st.param.b32 [sum], %r; ret; }"
        yield ".visible .entry forms(.param .u64 inputs, .param .u64 results, .param .u64 scratch) {"
        yield f".shared .align 1024 .b8 memory[{SHARED_BYTES}]; .local .align 16 .b8 stack[32];"
        yield ".reg .b32 %thread, %lane, %block, %shared, %own_shared, %t, %u; .reg .pred %p, %q;"
        yield ".reg .b64 %in, %in2, %in4, %in8, %out, %out2, %out4, %out8, %scratch, %own_global, %image, %map, %w, %v;"
        yield "mov.u32 %thread, %tid.x; mov.u32 %lane, %laneid; mov.u32 %block, %ctaid.x; mov.u32 %shared, memory;"
        parts = (("in", "inputs", self.input_bytes), ("out", "results", self.result_bytes))
        for name, parameter, size in (*parts, ("scratch", "scratch", self.scratch_bytes)):
            yield f"ld.param.u64 %w, [{parameter}]; cvta.to.global.u64 %w, %w;"
            yield f"mad.wide.u32 %{name}, %block, {size}, %w;"
        for name, size in itertools.product(("in", "out"), (2, 4, 8)):
            yield f"mad.wide.u32 %{name}{size}, %thread, {size}, %{name};"
        yield "mad.wide.u32 %own_global, %thread, 32, %scratch; mad.lo.u32 %own_shared, %thread, 32, %shared;"


def _register(kind):
    type_ = kind.rpartition(".")[2]
    return type_ if type_ in ("pred", "f32", "f64") else f"b{bits_in(kind)}"
