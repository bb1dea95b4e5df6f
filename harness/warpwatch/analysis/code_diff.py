"""How two listings of a kernel's machine code differ."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from warpwatch.text import counted, hunk_lines

RENAMED_ONLY = "The instructions are the same, but for their registers or their scheduling."
_LINES_KEPT = 200
# Matching takes time by the square of the length, unless it passes over the commonest lines.
_LONGEST_MATCHED_FULLY = 1000
# One more value renumbers most registers and labels, so these do not count as a difference.
_NUMBERED = re.compile(
    r"\b(U?[RP]|B|[vsa])(?:\d+|\[\d+:\d+\])(?:\.reuse)?(?!\w)|(\.L_x_)\d+|(^s_c?branch\w*) \d+|(\$__internal_)\d+"
)


def opcodes(listing: Sequence[str]) -> Counter[str]:
    """How often each instruction stands in the code, by its mnemonic with its modifiers."""
    return Counter(next(word for word in line.split() if not word.startswith("@")) for line in listing)


def changed_mix(base: Sequence[str], head: Sequence[str]) -> list[tuple[str, int, int]]:
    """The mnemonics whose numbers differ, with both numbers, the largest difference first."""
    old, new = opcodes(base), opcodes(head)
    changed = ((name, old[name], new[name]) for name in old | new if old[name] != new[name])
    return sorted(changed, key=lambda row: (-abs(row[2] - row[1]), row[0]))


@lru_cache(maxsize=64)
def code_diff(base: tuple[str, ...], head: tuple[str, ...]) -> str:
    """A unified diff of bounded length, whose line numbers count instructions."""
    old, new = ([_NUMBERED.sub(r"\1\2\3\4", line) for line in listing] for listing in (base, head))
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > _LONGEST_MATCHED_FULLY)
    lines = [line for steps in matcher.get_grouped_opcodes(2) for line in hunk_lines(steps, base, head)]
    if more := lines[_LINES_KEPT:]:
        lines[_LINES_KEPT:] = [f"And {counted(len(more), 'more line')}."]
    return "\n".join(lines) or RENAMED_ONLY
