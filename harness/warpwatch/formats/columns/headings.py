"""What the words of a heading say about its column, in the tables that people lay out themselves."""

import re

from warpwatch.formats.model import COPIED, Role
from warpwatch.formats.parsing.delimited import is_remark, key_of
from warpwatch.formats.parsing.units import Unit, known_unit, split_heading

# For each role, its headings in order of preference.
ROLES: dict[Role, tuple[str, ...]] = {
    "benchmark": ("benchmark", "benchmark_name", "series", "name", "test", "kernel", "operation", "op"),
    "commit": ("commit", "commit_hash", "commit_id", "commit_sha", "revision", "rev", "sha", "hash", "position"),
    "date": ("date", "commit_date", "recorded", "timestamp", "datetime"),
    "case": ("case", "params", "parameters"),
    "unit": ("unit", "units", "time_unit", "metric_unit"),
    "metric-name": ("metric",),
    "mode": ("mode",),
    "higher_is_better": ("higher_is_better",),
    "dirty": ("dirty",),
    **{name: (name,) for name in COPIED},
    "device": ("device", "gpu"),
}
NAMES = frozenset((*ROLES["benchmark"], *ROLES["commit"]))
# These name the benchmark only in a table with no commits, where no column of values is one.
OTHER_NAMES = ("kernel_name", "op_name", "test_name", "operator", "function", "routine")
# The labels of a table's main value, in order of preference.
VALUES = ("value", "time", "real_time", "median", "mean", "duration", "runtime", "latency", "elapsed", "result")


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


TIME = _any_of("time times timing latency duration runtime elapsed walltime")
RATE = _any_of("throughput bandwidth bw perf performance speed")
AVERAGE = _any_of("avg average mean median med p50")
EXTREME = _any_of("min max minimum maximum best worst")
SPREAD = _any_of("std stddev stdev stderr deviation variance iqr jitter noise")
ERROR = _any_of(
    "err error errors (max|rel|abs)(err|error|diff) diff mismatch(es)? rmse mse mae ulps? residual cos(ine)?"
)
EFFICIENCY = _any_of("speedup slowdown efficiency util(i[sz]ation)? occupancy overhead accuracy hits? miss(es)?")
SHARE = _any_of(f"% pct percent(age)? {EFFICIENCY.pattern}")
OUTCOME = _any_of("checksum regs registers spills winner wins? faster bottleneck")
# These mark a measurement only where its values have fractions: `ci` also counts a convolution's channels.
MAY_BE_MEASURED = _any_of(r"ratio rel abs vs ci\d* cv var sd sem mad score gain loss share intensity ai")
SETTING = _any_of(
    "alpha beta eps epsilon scale sparsity density dropout p prob(ability)? lr temperature theta load fill [ar]?tol "
    "tolerance threshold target limit budget timeout interval delay sleep version cc sm arch"
)
SIZE = _any_of(
    r"[a-z] size sizes len length dim dims shape rows? cols? columns width height depth batch bs seq seqlen heads? "
    r"channels? elements? elems num nbytes numel nnzs? tokens threads blocks? tile grid warps stages stride ld[abcd] "
    r"buffer message msg payload input array data vector matrix problem chunk set transfer"
)
MEMORY = _any_of(
    "mem memory peak rss smem lds vram alloc(ated)? used usage code binary scratch workspace dram read written"
)
_BOOKKEEPING = re.compile(
    r"unnamed.*|iterations|samples|run|repeat|repetition|trial|index|id|#|author|branch|subject|message|detail"
    r"|source|seed|label|(run|job|trial|repeat)_(id|idx|index|no|number)|rep|"
)
_NOT_UNITS = ("min", "count", "ops", "speedup", "cycles", "instructions")
_ENDS_IN_SPREAD = re.compile(r"(.*_)?(min|max|std|stddev|stdev)")


def words_of(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def says(heading: str, kind: re.Pattern[str]) -> bool:
    return any(map(kind.fullmatch, words_of(heading)))


def is_bookkeeping(label: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(key_of(label))) or is_remark(label)


def is_spread(label: str) -> bool:
    is_extreme = says(label, EXTREME) and says(label, TIME)
    return bool(_ENDS_IN_SPREAD.fullmatch(key_of(label))) or says(label, SPREAD) or is_extreme


def is_setting(label: str) -> bool:
    """Tell whether a label names something that is chosen, as `load_factor` does and `load_time` does not."""
    return says(label, SETTING) and not any(says(label, kind) for kind in (TIME, RATE, ERROR, SPREAD, EFFICIENCY))


def is_plain_time(label: str) -> bool:
    """Tell whether a label such as `avg_time` says that it is a time, and not of what."""
    words = [word for word in words_of(label) if word not in ("exec", "execution", "kernel", "wall", "run")]
    return bool(words) and all(TIME.fullmatch(word) or AVERAGE.fullmatch(word) for word in words)


def label_and_unit(heading: str) -> tuple[str, Unit | None]:
    """Split a heading into its label and its unit, which may also stand first, as in `ms_median`."""
    label, unit = split_heading(heading)
    words = [] if unit else re.split(r"[ _]+", heading)
    for index, word in enumerate(words[:-1]):
        found = known_unit(word) if len(word) > 1 and word.casefold() not in _NOT_UNITS else None
        if found and words[index + 1].casefold() != "per":
            return "_".join(words[:index] + words[index + 1 :]), found
    return label, unit
