"""Orders a function's stretches so that, if the lanes furthest behind go first, a warp comes together again."""

from collections.abc import Sequence
from typing import NamedTuple


class Ranked(NamedTuple):
    rank: int  # even, and lower than that of any stretch that follows it, but for a loop's start
    loop: int | None  # the stretch that starts the innermost loop round it
    end_of_loop: int | None  # if it starts a loop: an odd rank, above those of all the loop's stretches


def ranked(following: Sequence[Sequence[int]]) -> list[Ranked]:
    """`following` lists the stretches that each may go on to. The function starts with the first."""
    order = _reverse_postorder(following)
    place = {stretch: number for number, stretch in enumerate(order)}
    preceding: list[list[int]] = [[] for _ in following]
    for stretch in order:
        for later in following[stretch]:
            preceding[later].append(stretch)
    loops: list[list[int]] = [[] for _ in following]  # the starts of those round each stretch, the outermost first
    bodies = {}
    for start in order:
        waiting = [one for one in preceding[start] if place[one] >= place[start]]
        body = {start} if waiting else set()
        while waiting:
            if (stretch := waiting.pop()) not in body and place[stretch] > place[start]:
                body.add(stretch)
                waiting += preceding[stretch]
        bodies[start] = body
        for stretch in body:
            loops[stretch].append(start)
    order.sort(key=lambda stretch: [place[one] for one in (*loops[stretch], stretch)])
    ranks = {stretch: 2 * number for number, stretch in enumerate(order)}
    ends = {start: max(ranks[one] for one in body) + 1 for start, body in bodies.items() if body}
    return [Ranked(ranks.get(n, 0), loops[n][-1] if loops[n] else None, ends.get(n)) for n in range(len(following))]


def _reverse_postorder(following: Sequence[Sequence[int]]) -> list[int]:
    finished, seen, path = [], {0}, [(0, iter(following[0]))] if following else []
    while path:
        stretch, rest = path[-1]
        if (later := next((one for one in rest if one not in seen), None)) is None:
            finished.append(stretch)
            path.pop()
        else:
            seen.add(later)
            path.append((later, iter(following[later])))
    return finished[::-1]
