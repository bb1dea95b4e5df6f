"""Numbers and users' text, as every report writes them."""

import math
import re
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_SHARE = "share of "
_LARGE_SIZES = (("GiB", 2**30), ("MiB", 2**20))


def printable(text: str) -> str:
    """Spells out control characters, so that a name or a log cannot drive the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quantity(value: float | None, unit: str = "") -> str:
    if value is None or math.isnan(value):
        return "-"
    if unit.startswith(_SHARE):
        return f"{percent(value)} of {unit.removeprefix(_SHARE)}"
    if unit == "s":
        unit, scale = next(((name, size) for name, size in _TIME_UNITS if abs(value) >= size), _TIME_UNITS[-1])
        value /= scale
    elif unit == "bytes":
        unit, scale = next(((name, size) for name, size in _LARGE_SIZES if abs(value) >= size), (unit, 1))
        value /= scale
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    # "unit" is asv's word for none.
    return digits if unit in ("", "unit") else f"{digits} {unit}"


def percent(share: float) -> str:
    """A share, as of a tolerance or a peak."""
    return f"{share:.1%}" if abs(share) < 10 else f"{share:,.0%}" if abs(share) < 1e7 else f"{100 * share:.3g}%"


def percent_change(ratio: float | None) -> str:
    return "-" if ratio is None or not math.isfinite(ratio) else f"{(ratio - 1) * 100:+,.1f}%"


def without_parameters(text: str) -> str:
    """Kernels' names without their long lists of C++ parameters."""
    return re.sub(r"(?<=[\w>])\([^()]{12,}\)", "", text)


def some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def hunk_lines(steps: Sequence[tuple[str, int, int, int, int]], old: Sequence[str], new: Sequence[str]) -> list[str]:
    """One hunk of a unified diff, from one group of a SequenceMatcher's opcodes."""
    (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = steps[0], steps[-1]
    lines = [f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"]
    for tag, i, j, k, m in steps:
        parts = [(" ", new[k:m])] if tag == "equal" else [("-", old[i:j]), ("+", new[k:m])]
        lines += (sign + line for sign, part in parts for line in part)
    return lines
