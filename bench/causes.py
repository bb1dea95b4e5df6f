"""Scores the model of causes on edits that causes_record.py recorded, against the labels in their files.

python bench/causes.py [RECORDING.json.gz] [--list]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.recorded_edits import RECORDING, recorded_edits

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, nargs="?", default=RECORDING)
    parser.add_argument("--list", metavar="SET", help="show each edit of this set")
    arguments = parser.parse_args()
    for name in ("development", "given", "held_out"):
        costly = [edit for edit in recorded_edits(name, arguments.recording) if edit.is_costly]
        for how, edits in (("with", costly), ("without", [edit.without_counters() for edit in costly])):
            print(f"{name}, {how} counters: {dict(Counter(edit.score for edit in edits))} of {len(edits)}")
            for edit in edits * (name == arguments.list):
                found = edit.diagnosis
                print(f"  {edit.score:8}{edit.name:18}{edit.ratio:6.2f} {edit.label:15}{found.cause:15}{found.clause}")
