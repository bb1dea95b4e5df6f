"""Branches and calls."""

import re

from warpwatch.emulator.ptx.names import Register, Symbol, UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.syntax import Function, Module, Name, Operand, Vector

# What the driver would supply, with the number of results and parameters of each. kernel.h declares them.
_SYSTEM_CALLS = {"vprintf": 3, "malloc": 2, "free": 1, "__assertfail": 5, "__nv_aligned_device_malloc": 3}
_SYSTEM_CALLS |= {"GetParameterBufferV2": 5, "LaunchDeviceV2": 3, "MemcpyAsync": 6, "Malloc": 3, "Free": 2}
_SYSTEM_CALLS |= {"GetLastError": 1, "PeekAtLastError": 1}
# A kernel's launches run in the order in which it made them, so its streams and events have nothing to do.
_ORDERING_CALLS = re.compile(r"Stream(CreateWithFlags|Destroy|WaitEvent)|Event(CreateWithFlags|Record\w*|Destroy)")


@translates("bra")
def branch(op: Operation) -> str:
    op.take("uni")
    return _goto(op, _name(op.operand(0)))


@translates("brx.idx")
def indexed_branch(op: Operation) -> str:
    op.take("uni")
    targets = op.names.label(_name(op.operand(1)))[1].targets or ()
    cases = "".join(f"case {index}:{_goto(op, target)}" for index, target in enumerate(targets))
    return f"switch({op.read(0, 'u32')}){{{cases}}}trap({op.site()});"


@translates("ret")
def return_(op: Operation) -> str:
    op.take("uni")
    return "return;"


@translates("exit")
def exit_(op: Operation) -> str:
    return "exit_thread();"


@translates("trap", "brkpt")
def trap(op: Operation) -> str:
    return f"trap({op.site()});"


@translates("nanosleep")
def sleep(op: Operation) -> str:
    op.need("u32")
    return f"sleep({op.site()});"


@translates(
    "pmevent", "setmaxnreg", "griddepcontrol", "prefetch", "prefetchu", "applypriority", "cp.async.bulk.prefetch"
)
def hint(op: Operation) -> str:
    """These change only how fast a GPU runs, given that a launch ends here before the next one starts."""
    op.modifiers.clear()
    return ""


@translates("call")
def call(op: Operation) -> str:
    op.take("uni")
    has_results = isinstance(op.operand(0), Vector)
    target, kernel = op.operand(int(has_results)), op.function.kernel
    lists = [operand.items for operand in op.operands if isinstance(operand, Vector)]
    passed = [_parameter(op, item) for items in lists for item in items]
    arguments = ",".join(f"(void*){symbol.code}" for symbol in passed)
    if isinstance(op.meaning(target), Register):
        fitting = (found for found in kernel.pointed_to if _fits(found[0], passed))
        cases = (f"case {kernel.program.address_of(*one):#x}ull:{_call(op, one, arguments)}break;" for one in fitting)
        return f"switch({op.read(target, 'b64')}){{{''.join(cases)}default:call_nothing({op.site()});}}"
    name = _name(target)
    found = kernel.program.function(name, op.function.module)
    if found and found[0].body is not None and _fits(found[0], passed):
        return _call(op, found, arguments)
    own = name.removeprefix("__cudaCDP2").removesuffix("_ptsz")
    if _SYSTEM_CALLS.get(own) == len(passed):
        return f"call_{own.strip('_')}({arguments},{op.site()});"
    if _ORDERING_CALLS.fullmatch(own) and len(passed) > 1:
        return f"*(u32*){passed[0].code}=0;" + f"**(u64**){passed[1].code}=0;" * ("Create" in own)
    raise UnsupportedError(f"the function {name}")


def _call(op: Operation, found: tuple[Function, Module], arguments: str) -> str:
    return f"{op.function.kernel.called(*found)}({arguments});"


def _fits(function: Function, passed: list[Symbol]) -> bool:
    declared = (*function.results, *function.parameters)
    return [(one.space, one.size) for one in declared] == [(one.space, one.size) for one in passed]


def _parameter(op: Operation, operand: Operand) -> Symbol:
    symbol = op.meaning(operand)
    if not isinstance(symbol, Symbol) or symbol.space != "param":
        raise UnsupportedError("arguments in registers")
    return symbol


def _goto(op: Operation, name: str) -> str:
    code, label = op.names.label(name)
    if label.targets is not None:
        raise UnsupportedError(f"{name} is no place in the code")
    return f"goto {code};"


def _name(operand: Operand) -> str:
    if not isinstance(operand, Name):
        raise UnsupportedError("its target has no name")
    return operand.text
