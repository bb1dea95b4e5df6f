"""Which of a function's addresses and branches depend on what it loads. The order of its instructions is ignored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from warpwatch.emulator.ptx.syntax import Address, Instruction, Name, Operand, Pair, Vector

_LOADS = ("ld", "ldu", "atom", "tex", "tld4", "suld")
_WITH_NO_RESULT = ("bra", "brx", "st", "red", "cp", "bar", "barrier", "call")
_SHARED = "shared memory"  # stands for all of it, as if it were one register


class Dependence:
    def __init__(self, instructions: Sequence[Instruction]) -> None:
        sources: defaultdict[str, set[str]] = defaultdict(set)
        users: defaultdict[str, set[str]] = defaultdict(set)
        loaded, deciding = [], []
        for one in instructions:
            results, inputs = _results(one), _inputs(one)
            for result in results:
                sources[result].update(inputs)
            for name in inputs:
                users[name].update(results)
            loaded += results if _loads_global_memory(one) else []
            deciding += _addresses(one)
            if one.guard and (_addresses(one) or one.opcode.startswith("bra")):
                deciding.append(one.guard.text)
        self._loaded, self._deciding = _reached(loaded, users), _reached(deciding, sources)

    def is_indirect(self, instruction: Instruction) -> bool:
        """Whether its address comes from the contents of global memory."""
        return not self._loaded.isdisjoint(_addresses(instruction))

    def steers(self, instruction: Instruction) -> bool:
        """Whether it loads from global memory what an address or a branch depends on."""
        return _loads_global_memory(instruction) and not self._deciding.isdisjoint(_results(instruction))


def _loads_global_memory(instruction: Instruction) -> bool:
    name, *modifiers = instruction.opcode.replace("::", ".").split(".")
    is_elsewhere = not {"param", "shared", "local", "const"}.isdisjoint(modifiers)
    return name == "cp" or (name in _LOADS and not is_elsewhere)


def _results(instruction: Instruction) -> list[str]:
    name = instruction.opcode.partition(".")[0]
    if name in _WITH_NO_RESULT:
        return [_SHARED] if name in ("st", "red", "cp") and ".shared" in instruction.opcode else []
    return list(_names(instruction.operands[:1]))


def _inputs(instruction: Instruction) -> list[str]:
    is_from_shared = instruction.opcode.startswith(_LOADS) and ".shared" in instruction.opcode
    return [*_names(instruction.operands[1:]), *[_SHARED] * is_from_shared]


def _addresses(instruction: Instruction) -> list[str]:
    return [name for one in instruction.operands if isinstance(one, Address) for name in _names([one.base, *one.rest])]


def _names(operands: Iterable[Operand]) -> Iterator[str]:
    for operand in operands:
        if isinstance(operand, Name):
            yield operand.text
        elif isinstance(operand, Vector):
            yield from _names(operand.items)
        elif isinstance(operand, Pair):
            yield from _names([operand.first, operand.second])


def _reached(starts: Iterable[str], onward: Mapping[str, set[str]]) -> set[str]:
    waiting, reached = list(starts), set()
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += onward.get(name, ())
    return reached
