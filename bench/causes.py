"""Scores the model of causes against the labels of the edits in edits/.

python bench/causes.py [RECORDING.json.gz] [--list SET]      causes_record.py makes a recording
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.recorded_edits import RECORDING, profiled_edits, recorded_edits

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, nargs="?", default=RECORDING)
    parser.add_argument("--list", metavar="SET", help="show each edit of this set")
    arguments = parser.parse_args()
    sets = {"profiled": profiled_edits(), **recorded_edits(arguments.recording)}
    for name, all_edits in sets.items():
        costly = [edit for edit in all_edits if edit.is_costly]
        for how, edits in (("with", costly), ("without", [edit.without_counters() for edit in costly])):
            print(f"{name}, {how} counters: {dict(Counter(edit.score for edit in edits))} of {len(edits)}")
            for edit in edits * (name == arguments.list):
                found = edit.diagnosis
                print(f"  {edit.score:8}{edit.name:18}{edit.ratio:6.2f} {edit.label:15}{found.cause:15}{found.clause}")
