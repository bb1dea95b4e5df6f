"""What the translator adds to a kernel that is to be counted, and what it tells of it."""

import base64
import json
import zlib
from bisect import bisect
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate

from warpwatch.emulator.ptx.assembling import Assembled
from warpwatch.emulator.ptx.counted.dependence import Dependence
from warpwatch.emulator.ptx.counted.ranks import Ranked, ranked
from warpwatch.emulator.ptx.names import Names
from warpwatch.emulator.ptx.syntax import Function, Instruction, Module, Name

# These take most of an emulation's time, and their results seldom choose a branch or an address.
_PRODUCTS = ("mma.", "wmma.mma.", "wgmma.mma_async.")
_LEAVING = ("bra", "brx", "ret", "exit", "trap")
_ENDING_A_STRETCH = (*_LEAVING, "call", "bar", "barrier")
_RANKS_OF_A_FUNCTION = 1 << 20
_WEIGHT_OF_A_LOAD = 20


@dataclass
class _Stretch:
    """Instructions that run one after another: a basic block, by a name that is not a block of threads."""

    instructions: list[tuple[Instruction, int]] = field(default_factory=list)  # each with its first site, or -1
    jumps: list[str] = field(default_factory=list)
    falls_through: bool = True


class CountedFunction:
    """Cuts a function into stretches, as its statements are translated. Each reports to the device when it starts."""

    def __init__(self, module: Module, first: int) -> None:
        self.module, self.first = module, first
        self.stretches: list[_Stretch] = []
        self._labels: dict[str, int] = {}
        self._is_open = False

    def add_label(self, code: str) -> None:
        self._labels[code], self._is_open = len(self.stretches), False

    def with_counting(self, instruction: Instruction, names: Names, site: int, code: str) -> str:
        start = "" if self._is_open else f"enter({self.first + len(self.stretches)});"
        if not self._is_open:
            self.stretches.append(_Stretch())
        stretch, name = self.stretches[-1], instruction.opcode.partition(".")[0]
        stretch.instructions.append((instruction, site))
        self._is_open = name not in _ENDING_A_STRETCH
        stretch.falls_through = name not in _LEAVING or instruction.guard is not None
        if name in ("bra", "brx") and "goto" in code and isinstance(target := instruction.operands[-1], Name):
            stretch.jumps = [names.label(one)[0] for one in names.label(target.text)[1].targets or [target.text]]
        return start + ("" if instruction.opcode.startswith(_PRODUCTS) else code)

    @cached_property
    def ranks(self) -> list[Ranked]:
        following = [
            [self._labels[label] for label in one.jumps] + [index + 1] * one.falls_through
            for index, one in enumerate(self.stretches)
        ]
        return ranked([[index for index in some if index < len(following)] for some in following])


class CountedKernel:
    def __init__(self) -> None:
        self._functions: list[CountedFunction] = []

    def begin_function(self, module: Module) -> CountedFunction:
        self._functions.append(CountedFunction(module, sum(len(one.stretches) for one in self._functions)))
        return self._functions[-1]

    def lines(self, kernel: Function, assembled: Assembled) -> list[str]:
        """As device/modules.cpp reads them. It hands the last one on to analysis/predicting/record.py."""
        lines, loops, instructions = [], [], []
        for depth, function in enumerate(self._functions):
            # Lanes that are inside a call go first, so that they catch up with those that wait after it.
            offset = (len(self._functions) - depth) * _RANKS_OF_A_FUNCTION
            listed = [one for stretch in function.stretches for one, _ in stretch.instructions]
            dependence, starts = Dependence(listed), _starts_of_lines(function.module.text)
            for index, (stretch, rank) in enumerate(zip(function.stretches, function.ranks, strict=True)):
                weight = sum(_WEIGHT_OF_A_LOAD if site >= 0 else 1 for _, site in stretch.instructions)
                end = 0 if rank.end_of_loop is None else offset + rank.end_of_loop
                lines.append(f"stretch {offset + rank.rank} {end} {len(stretch.instructions)} {weight}")
                loops.append(-1 if rank.loop is None else function.first + rank.loop)
                for one, site in stretch.instructions:
                    facts = dependence.is_indirect(one), dependence.steers(one)
                    instructions.append(
                        [bisect(starts, one.position), function.first + index, one.opcode, site, *facts]
                    )
        code = {
            "code": kernel.name,
            "cubin": base64.b64encode(zlib.compress(assembled.cubin, 1)).decode(),
            "problem": "" if assembled.cubin else assembled.log.strip().partition("\n")[0],
            "loops": loops,
            "instructions": instructions,
        }
        lines += ["products"] * any(str(row[2]).startswith(_PRODUCTS) for row in instructions)
        return [*lines, f"record {json.dumps(code, separators=(',', ':'))}"]


@cache
def _starts_of_lines(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
