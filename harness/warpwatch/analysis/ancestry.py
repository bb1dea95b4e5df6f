"""The order of history: first-parent links, and dates only where no link is known."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from warpwatch.project.accepted import SHORTEST_HASH

_FULL_HASH = 40


def mainline(commits: pd.DataFrame, measured: Mapping[str, float], head: str = "") -> list[str]:
    """The commits of the main line, oldest first, measured or not. Those of side branches are left out.

    `measured` maps each commit that has results to when it got its first. The line ends at `head`; without one it is
    the path that holds most measured commits. Commits with no known ancestry take their place by date.
    """
    names = commits["commit"].tolist()
    parents = {name: parent for name, parent in zip(names, commits["parent"].tolist(), strict=True) if parent}
    dates = {**measured, **dict(zip(names, seconds_of(commits["date"]), strict=True))}
    lines = _lines(parents, measured, dates, head)
    linked = {*parents, *parents.values(), head}
    loose = [name for name in measured if name not in linked]
    if all(name.isdecimal() and len(name) < _FULL_HASH for name in loose) and not set(loose) & set(names):
        lines.append(sorted(loose, key=int))  # build numbers
    else:
        lines += [[name] for name in loose]

    # A line keeps its own order whatever its dates say: a commit counts as no older than its parent.
    keys = {}
    for number, line in enumerate(lines):
        date = next((dates[name] for name in line if name in dates), 0.0)
        for depth, name in enumerate(line):
            date = max(date, dates.get(name, date))
            keys[name] = (date, number, depth)
    return sorted(keys, key=keys.__getitem__)


def seconds_of(times: pd.Series) -> list[float]:
    moments = pd.to_datetime(times, utc=True)
    seconds: list[float] = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().fillna(0).tolist()
    return seconds


def full_names(names: Iterable[str], commits: pd.DataFrame) -> dict[str, str]:
    """Maps each abbreviated hash among `names` to the one known commit that it starts."""
    by_start = defaultdict(set)
    for known in commits["commit"].tolist():
        if len(known) >= _FULL_HASH:
            by_start[known[:SHORTEST_HASH]].add(known)
    full = {}
    for name in names:
        matches = [known for known in by_start.get(name[:SHORTEST_HASH], ()) if known.startswith(name)]
        if len(matches) == 1:
            full[name] = matches[0]
    return full


def _lines(
    parents: Mapping[str, str], measured: Mapping[str, float], dates: Mapping[str, float], head: str
) -> list[list[str]]:
    """Chooses a path through each tree of parents. There are several when the store lacks the commits between them."""
    children = defaultdict(list)
    for child, parent in parents.items():
        children[parent].append(child)
    lines, own = [], []
    for root in [name for name in children if name not in parents]:
        weights, queue = {root: int(root in measured)}, [root]
        for name in queue:
            for child in children.get(name, ()):
                weights[child] = weights[name] + (child in measured)
                queue.append(child)
        tips = (name for name in queue if name not in children)
        line = [head if head in weights else max(tips, key=lambda tip: (weights[tip], dates.get(tip, 0.0), tip))]
        while line[-1] != root:
            line.append(parents[line[-1]])
        if weights.get(head):
            own = line[::-1]
        elif weights[line[0]]:
            lines.append(line[::-1])
    if not own:
        return [*lines, [head]] if head in measured else lines
    # Beside a known branch, another tree is either what a shallow clone has cut off or a branch that is gone.
    start = next((dates[name] for name in own if name in dates), 0.0)
    return [*(line for line in lines if dates.get(line[-1], 0.0) <= start), own]
