"""How often each part of the machine code runs, from how often the PTX that it was made from did.

ptxas unrolls loops, keeps several versions of one, and moves instructions about. But most loads, stores and sums become
exactly one instruction in each copy, so those vote on the frequency of the part that they are in.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TypeVar

from warpwatch.analysis.predicting.record import Launch, PtxInstruction
from warpwatch.binaries.sass import MachineCode, MachineInstruction

# The PTX that stays one instruction, what that may be called, and the weight of its vote. Sums of integers are often
# addresses, which ptxas moves most freely.
_VOTERS = [
    (re.compile(pattern), frozenset(names.split()), weight)
    for pattern, names, weight in (
        (r"(ld|st|atom|red)\.(?!param|local|.*shared)", "LDG STG LD ST ATOMG RED", 8),
        (r"bar(rier)?\.|shfl\.|mma\.|ldmatrix\.|cp\.async\.c[ag]", "BAR SHFL HMMA IMMA DMMA LDSM LDGSTS", 8),
        (r"(fma|add|sub|mul|min|max)\..*f(32|64|16x2)$", "FFMA FADD FMUL FMNMX DFMA DADD DMUL HFMA2", 4),
        (r"(ex2|lg2|rsqrt|sin|cos|tanh)\.|cvt\.|popc\.b32", "MUFU F2F F2I I2F POPC", 4),
        (r"(ld|st|atom|red)\..*shared", "LDS STS ATOMS", 2),
        (r"(and|or|xor|shl|shr|add|sub|min|max|selp|mad\.lo|mul\.lo)\..32$", "LOP3 SHF IADD3 VIADD IMAD SEL FSEL", 1),
    )
]
# ptxas's own functions with these names serve the rare operands of a division or a root.
_FOR_RARE_OPERANDS = re.compile(r"__cuda_sm.*(slowpath|mediumpath|_full)")
_OF_PTXAS = "$__internal"
_ROUNDS = 6
_Value = TypeVar("_Value", int, float, tuple[int, int])


@dataclass(eq=False)
class Part:
    """Machine instructions that run one after another."""

    start: int
    instructions: Sequence[MachineInstruction]
    following: list["Part"] = field(default_factory=list)
    warps: float = 0.0  # how often a warp runs it, in the whole launch
    lanes: float = 0.0  # that are then active
    slowest: float = 0.0  # the share of those warps that the rest of their block waits for


@dataclass
class _Region:
    depth: int  # of loops
    parts: list[Part] = field(default_factory=list)
    votes: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # by line: its copies here, and their weight

    @property
    def instructions(self) -> list[MachineInstruction]:
        return [one for part in self.parts for one in part.instructions]


def parts_of(code: MachineCode, launch: Launch) -> list[Part]:
    """Those that run, in the order of their addresses."""
    ptx = {one.line: one for one in reversed(launch.code.instructions)}
    parts = _reachable(_cut(code), code)
    helpers = [span for name, span in code.routines.items() if name.startswith(_OF_PTXAS)]
    own = [part for part in parts if not any(part.start in span for span in helpers)]
    regions = _regions(own)
    _vote(regions, ptx)
    for region in regions:
        _begin(region, ptx, launch)
    for _ in range(_ROUNDS):
        _balance(regions, ptx, launch)
    for part in own:
        if any(one.name == "ATOMS.CAS" for one in part.instructions) and part in part.following:
            part.warps = _tries_of_a_swap(part, own, ptx, launch)
    for span in helpers:
        callers = [part for part in parts if part.instructions[-1].target == span.start and part.warps]
        for part in (part for part in parts if part.start in span and callers):
            part.warps, part.lanes, part.slowest = (
                sum(one.warps for one in callers),
                callers[0].lanes,
                callers[0].slowest,
            )
    return [part for part in parts if part.warps]


def _cut(code: MachineCode) -> list[Part]:
    listed = code.instructions
    starts = {0, len(listed), *(one.target for one in listed if one.target is not None)}
    starts |= {at + 1 for at, one in enumerate(listed) if one.name in ("BRA", "BRX", "CALL", "EXIT", "RET")}
    parts = {
        first: Part(first, listed[first:end]) for first, end in pairwise(sorted(starts)) if 0 <= first < len(listed)
    }
    for first, part in parts.items():
        last, end = part.instructions[-1], first + len(part.instructions)
        goes_on = last.is_guarded or last.name not in ("BRA", "BRX", "EXIT", "RET")
        onward = [end] * goes_on + [last.target] * (not last.only_if_diverged)
        # The table of an indexed branch is not read, so it may lead to any later part.
        onward += [at for at in parts if at >= end] if last.name == "BRX" else []
        part.following = [parts[at] for at in onward if at in parts]
    return list(parts.values())


def _reachable(parts: Sequence[Part], code: MachineCode) -> list[Part]:
    rare = {span.start for name, span in code.routines.items() if _FOR_RARE_OPERANDS.search(name)}
    waiting, reached = [parts[0]], set()
    while waiting:
        last = (part := waiting.pop()).instructions[-1]
        if part not in reached and part.start not in rare and (last.target not in rare or last.is_guarded):
            reached.add(part)
            waiting += part.following
    return [part for part in parts if part in reached]


def _regions(parts: Sequence[Part]) -> list[_Region]:
    """Parts run equally often if the same branches pass over them, and the same loops go round them."""
    spans = [
        (later.start, part.start + 1, True) if later.start <= part.start else (part.start + 1, later.start, False)
        for part in parts
        for later in part.following
        if part.instructions[-1].name != "CALL" or later.start == part.start + len(part.instructions)
    ]
    spans += [
        (part.start + 1, parts[-1].start + 1, False) for part in parts if part.instructions[-1].name in ("EXIT", "RET")
    ]
    regions: dict[tuple[int, ...], _Region] = {}
    for part in parts:
        over = tuple(index for index, (first, end, _) in enumerate(spans) if first <= part.start < end)
        regions.setdefault(over, _Region(sum(spans[index][2] for index in over))).parts.append(part)
    return list(regions.values())


def _vote(regions: Sequence[_Region], ptx: Mapping[int, PtxInstruction]) -> None:
    """An instruction that ptxas has guarded runs more often than its PTX did, so it has no vote."""
    voters = {line: next((one for one in _VOTERS if one[0].match(of.opcode)), None) for line, of in ptx.items()}
    found = [
        [(one, voter[2]) for one in region.instructions if (voter := voters.get(one.line)) and one.name in voter[1]]
        for region in regions
    ]
    guarded = {one.line for some in found for one, _ in some if one.is_guarded}
    for region, some in zip(regions, found, strict=True):
        copies = Counter((one.line, weight) for one, weight in some if one.line not in guarded)
        region.votes = {line: (count, weight) for (line, weight), count in copies.items()}


def _begin(region: _Region, ptx: Mapping[int, PtxInstruction], launch: Launch) -> None:
    """Of a loop's versions, the one that is unrolled most does the work, if the loop goes round that often."""
    stretches = [(ptx[line].stretch, weight) for line, (_, weight) in region.votes.items()]
    stretches = stretches or [(ptx[one.line].stretch, 1) for one in region.instructions if one.line in ptx] or [(0, 1)]
    number = _middle(((launch.stretches[one].warps, one), weight) for one, weight in stretches)[1]
    stretch, loop = launch.stretches[number], launch.stretches[launch.code.loops[number]]
    copies = _middle(region.votes.values()) if region.votes else 1
    turns = loop.warps / max(1, loop.warps - loop.repeats) if launch.code.loops[number] >= 0 else copies
    likelihood = 8.0**region.depth * copies**2 if copies <= 1.01 * turns else 1e-3 / copies
    for part in region.parts if stretch.warps else ():
        part.warps = stretch.warps * (likelihood if region.votes else 1)
        part.lanes, part.slowest = stretch.lanes / stretch.warps, stretch.slowest / stretch.warps


def _balance(regions: Sequence[_Region], ptx: Mapping[int, PtxInstruction], launch: Launch) -> None:
    """Scales each so that the copies of its voters run as often as their PTX did, and no more than leads to it."""
    totals: defaultdict[int, float] = defaultdict(float)
    leading: defaultdict[Part, list[Part]] = defaultdict(list)
    for region in regions:
        for line, (copies, _) in region.votes.items():
            totals[line] += copies * region.parts[0].warps
        for part in region.parts:
            for later in part.following:
                leading[later].append(part)
    for region in regions:
        first = region.parts[0]
        warps = first.warps
        if warps and region.votes:
            warps *= _middle(
                (launch.stretches[ptx[n].stretch].warps / totals[n], w) for n, (_, w) in region.votes.items()
            )
        if all(part.start < first.start for part in leading[first]):
            warps = min(warps, sum(part.warps for part in leading[first])) if first.start else launch.stretches[0].warps
        for part in region.parts:
            part.warps = warps


def _tries_of_a_swap(part: Part, parts: Sequence[Part], ptx: Mapping[int, PtxInstruction], launch: Launch) -> float:
    """Shared memory cannot add floats, so ptxas writes a loop, in which the lanes that want one bank take turns."""
    line = next(one.line for one in part.instructions if one.name == "ATOMS.CAS")
    if line not in ptx or ptx[line].site < 0:
        return part.warps
    copies = sum(one.name == "ATOMS.CAS" and one.line == line for other in parts for one in other.instructions)
    return launch.sites[ptx[line].site].tries / copies


def _middle(weighted: Iterable[tuple[_Value, int]]) -> _Value:
    ordered = sorted(weighted)
    sums = list(accumulate(weight for _, weight in ordered))
    return next(value for (value, _), so_far in zip(ordered, sums, strict=True) if 2 * so_far > sums[-1])
