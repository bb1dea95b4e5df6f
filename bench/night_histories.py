"""Plays random histories of a repository and its nights, and counts those in which a night says the wrong thing."""

import argparse
import random
import sys
from collections import Counter
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.night_model import random_history

MOVES = 30


def play(seed: int) -> Counter[str]:
    try:
        seen: Counter[str] = random_history(random.Random(seed), MOVES)
    except AssertionError as error:
        print(f"seed {seed}: {error}", flush=True)
        return Counter(wrong=1)
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=2_000_000)
    options = parser.parse_args()
    with Pool() as pool:
        seeds = range(options.first_seed, options.first_seed + options.histories)
        seen = sum(pool.imap_unordered(play, seeds, chunksize=50), Counter[str]())
    print(f"{options.histories:,} histories of {MOVES} moves, {seen['nights']:,} nights: {seen['wrong']} wrong.")
    print(", ".join(f"{seen[kind]:,} {kind}" for kind in ("open", "clear", "unchecked", "accepted", "without a level")))
    sys.exit(bool(seen["wrong"]))


if __name__ == "__main__":
    main()
