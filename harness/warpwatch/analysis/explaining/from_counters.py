"""Names a cause from both sides' hardware counters, by how much of the lost time each could account for."""

from collections import defaultdict

from warpwatch.analysis.explaining.added_work import added_work
from warpwatch.analysis.explaining.facts import Counter
from warpwatch.analysis.explaining.hardware import Hardware
from warpwatch.analysis.explaining.units import least_seconds, plus
from warpwatch.analysis.explaining.work import Work
from warpwatch.records import Cause

# These are also the symptoms of other causes, so they are named only where no other has a share this large.
_GENERAL: tuple[Cause, ...] = ("traffic", "instructions", "latency")
_LEAST_SHARE = 0.2
_FEWER_WARPS = 0.8
_MANY_MORE = 1.5
_SECONDS_OF_A_CONTENDED_ATOMIC = 2e-9
# These also make warps wait, if what they add to one counter is a fair share of another.
_SLOW_EACH_ACCESS: tuple[tuple[Cause, Counter, Counter], ...] = (
    ("coalescing", "global_sectors", "global_sectors"),
    ("local-memory", "local_sectors", "global_sectors"),
    ("bank-conflicts", "bank_conflicts", "shared_requests"),
    ("divergence", "instructions", "instructions"),
)


def causes_by_counters(fast: Work, slow: Work, hardware: Hardware) -> list[Cause]:
    """Those that can account for a fair share of the loss, the likeliest first."""
    if not fast.seconds or not slow.seconds or slow.seconds <= fast.seconds:
        return []
    lost = slow.seconds - fast.seconds
    least, least_of_slow = (least_seconds(side.counts, hardware) for side in (fast, slow))
    if not least or not least_of_slow:
        return []
    # Added work is taken to run as far from the hardware's limits as the more efficient side does.
    scale = min(fast.seconds / least, slow.seconds / least_of_slow)
    seconds: defaultdict[Cause, float] = defaultdict(float)
    for cause, added in added_work(fast.counts, slow.counts).items():
        seconds[cause] = scale * (least_seconds(plus(fast.counts, added), hardware) - least)
    waited = lost - scale * max(0.0, least_of_slow - least)
    if waited > 0 and (why := _why_it_waits(fast, slow, hardware, waited)):
        seconds[why] += waited
    if _waits_more_at_barriers(fast, slow) and slow.code["barrier"] > fast.code["barrier"]:
        seconds["barriers"] += seconds.pop("instructions", 0.0)
        # ptxas cannot join the accesses to shared memory that a barrier lies between.
        if slow.counts.get("global_sectors", 0.0) <= fast.counts.get("global_sectors", 0.0):
            seconds["barriers"] += seconds.pop("traffic", 0.0)
    likely = [cause for cause in seconds if seconds[cause] >= _LEAST_SHARE * lost]
    return sorted(likely, key=lambda cause: (cause in _GENERAL, -seconds[cause]))


def _why_it_waits(fast: Work, slow: Work, hardware: Hardware, waited: float) -> Cause | None:
    """Names the time that no unit's work explains."""

    def more(counter: Counter) -> float:
        old, new = (side.counts.get(counter, 0.0) for side in (fast, slow))
        return new - old if new > _MANY_MORE * old else 0.0

    # At worst the lanes take turns at one address: on the whole GPU, or in shared memory on each multiprocessor.
    turns = hardware.lanes * (more("atomic_requests") + more("shared_atomics") / hardware.multiprocessors)
    if turns * _SECONDS_OF_A_CONTENDED_ATOMIC > _LEAST_SHARE * waited:
        return "atomics"
    added = added_work(fast.counts, slow.counts)
    for cause, counter, among in _SLOW_EACH_ACCESS:
        if added.get(cause, {}).get(counter, 0.0) > _LEAST_SHARE * slow.counts.get(among, 0.0):
            return cause
    if lacks_warps(fast, slow, hardware, waited) or _has_smaller_blocks(fast, slow):
        return "occupancy"
    if _waits_more_at_barriers(fast, slow):
        return "barriers"
    return "latency" if _runs_otherwise(fast, slow) else None


def lacks_warps(fast: Work, slow: Work, hardware: Hardware, lost: float) -> bool:
    """Whether fewer warps can explain a fair share of the lost seconds. At worst, half as many take twice as long."""
    old, new = fast.resident_warps(hardware), slow.resident_warps(hardware)
    if not old or not new or new >= _FEWER_WARPS * old:
        return False
    return (fast.seconds or 0) * (old / new - 1) >= _LEAST_SHARE * lost


def _has_smaller_blocks(fast: Work, slow: Work) -> bool:
    """A multiprocessor starts blocks at a fixed rate, so small ones cannot keep it full."""
    return fast.threads == slow.threads and 2 * (slow.threads_of_a_block or 1) <= (fast.threads_of_a_block or 0)


def _waits_more_at_barriers(fast: Work, slow: Work) -> bool:
    """Warps also wait there for one that is late for another reason, but then their share of the cycles stays."""
    has_more = slow.code["barrier"] > fast.code["barrier"]
    if not all(side.counts.get("warp_cycles") and "barrier_cycles" in side.counts for side in (fast, slow)):
        return has_more
    old, new = (side.counts["barrier_cycles"] / side.counts["warp_cycles"] for side in (fast, slow))
    return new > old if has_more else new > max(_MANY_MORE * old, old + 0.05)


def _runs_otherwise(fast: Work, slow: Work) -> bool:
    """If the same code runs in the same shape, the cause lies in something that is not counted."""
    old, new = (side.counts.get("instructions", 0.0) for side in (fast, slow))
    hashes = [{run.code_hash for run in side.runs} for side in (fast, slow)]
    return abs(new - old) > 0.01 * old or fast.threads != slow.threads or hashes[0] != hashes[1]
