"""Names a cause from the launches and the machine code alone, where there are no counters."""

from warpwatch.analysis.explaining.from_counters import lacks_warps
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.opcodes import Kind
from warpwatch.analysis.explaining.work import Work
from warpwatch.records import Cause


def causes_by_code(fast: Work, slow: Work, hardware: Hardware) -> list[Cause]:
    """The code does not say how often an instruction runs, so only a kind that is new, or nearly, is evidence."""

    def is_new(kind: Kind) -> bool:
        return bool(fast.code) and slow.code[kind] > 2 * fast.code[kind]

    lost = slow.seconds - fast.seconds if slow.seconds and fast.seconds else 0.0
    signs: dict[Cause, bool] = {
        "local-memory": is_new("local") or (slow.most("scratch") or 0) > 2 * (fast.most("scratch") or 0),
        "atomics": is_new("atomic"),
        "fp64": is_new("fp64"),
        "occupancy": lacks_warps(fast, slow, hardware, lost),
        "barriers": is_new("barrier") and slow.launches == fast.launches,
    }
    return [cause for cause, is_shown in signs.items() if is_shown]
