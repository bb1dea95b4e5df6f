"""Sorts the opcodes of NVIDIA's machine code, AMD's and PTX into the kinds that tell of a cause."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal

Kind = Literal["atomic", "local", "barrier", "fp64", "tensor", "load", "store", "shared", "branch", "other"]

# The first that fits holds.
_PATTERNS: dict[Kind, str] = {
    "atomic": r"(ATOM[GS]?|REDG?)\b|(global|flat|buffer)_atomic|"
    r"ds_(pk_)?(add|sub|min|max|inc|cmpst|cmpstore)_|(atom|red)\.",
    "local": r"(LDL|STL)\b|scratch_|(ld|st)\.local",
    "barrier": r"(BAR|MEMBAR)\b|s_barrier|(bar|barrier|membar|fence)\.(?!warp)",
    "fp64": r"D(ADD|MUL|FMA|SETP|MNMX)\b|[FI]2[FI]\..*F64|v_(?!mfma).*_f64|(?!ld|st|mov).*\.f64",
    "tensor": r"[HIDQB]G?MMA\b|UTC.*MMA|v_(mfma|smfmac|wmma)|(mma|wmma\.mma|wgmma\.mma)",
    "load": r"(LD|LDG|LDGSTS)\b|(global|flat|buffer)_load|ld\.global",
    "store": r"(ST|STG)\b|(global|flat|buffer)_store|st\.global",
    "shared": r"(LDS|STS)M?\b|ds_(read|write|load|store)|(ld|st)\.shared",
    "branch": r"BRA\b|s_cbranch|bra\b",
}


def kinds_in(opcodes: Mapping[str, int]) -> Counter[Kind]:
    kinds: Counter[Kind] = Counter()
    for opcode, count in opcodes.items():
        if opcode not in ("NOP", "s_nop", "s_code_end"):
            kinds[next((kind for kind, pattern in _PATTERNS.items() if re.match(pattern, opcode)), "other")] += count
    return kinds
