"""Scores the predictions for the edits in edits/ against what a GPU measured and counted.

python bench/predictions.py FOLDER [--list SET]      predictions_count.py fills FOLDER
"""

import argparse
import gzip
import json
import math
import statistics
from collections import Counter, defaultdict
from pathlib import Path

from warpwatch.analysis.explaining import diagnose
from warpwatch.analysis.predicting import predict

RECORDING = Path(__file__).with_name("edits") / "h100.json.gz"  # causes_record.py makes it
COSTLY, HARMLESS, CLOSE = 1.1, 1.05, 0.05
COUNTS = (
    *("global_requests", "global_sectors", "local_sectors", "atomic_sectors", "shared_wavefronts", "bank_conflicts"),
    *("instructions", "fp64_instructions", "special_instructions", "lane_instructions", "l2_bytes", "dram_bytes"),
)


def score_edits(name: str, edits: list[tuple], *, lists: bool) -> None:
    costly, harmless = [one for one in edits if one[2] >= COSTLY], [one for one in edits if one[2] < HARMLESS]
    caught = [one for one in costly if one[3] >= COSTLY]
    error = statistics.median(abs(math.log(one[3] / one[2])) for one in costly)
    print(
        f"{name}: {len(caught)} of {len(costly)} costly edits caught, {sum(one[1] == one[4] for one in caught)} with "
        f"their label; {sum(one[3] >= COSTLY for one in harmless)} of {len(harmless)} harmless ones flagged; "
        f"median error of a costly one's ratio {math.expm1(error):.0%}; {sum(bool(one[5]) for one in edits)} in doubt"
    )
    print("  missed:", dict(Counter(one[1] for one in costly if one not in caught)))
    for edit, label, measured, predicted, cause, doubt in edits * lists:
        print(f"  {edit:20}{measured:7.2f}{predicted:7.2f} {label:15}{cause or '':15}{doubt}")


def score_counts(versions: list[tuple]) -> None:
    """The profiler also finds a few conflicts where the addresses have none, so only weighty ones are scored."""
    close: dict[str, list[bool]] = {name: [] for name in COUNTS}
    for version, prediction in versions:
        real = Counter()
        for launch in version["counted"]:
            real.update(launch["counts"])
        for name in COUNTS:
            least = real["shared_wavefronts"] / 4 if name == "bank_conflicts" else 0
            if max(real[name], prediction.counts[name]) > least:
                close[name].append(abs(prediction.counts[name] - real[name]) <= CLOSE * real[name])
    print("  within 5%:", ", ".join(f"{name} {sum(some)} of {len(some)}" for name, some in close.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", metavar="SET", nargs="*", default=[], help="show each edit of these sets")
    arguments = parser.parse_args()
    edits, counted = defaultdict(list), defaultdict(list)
    for kernel, versions in json.loads(gzip.decompress(RECORDING.read_bytes())).items():
        records = [arguments.folder / f"{kernel}-{n}.jsonl" for n in range(len(versions))]
        if not records[0].exists():
            continue
        base, *_ = predictions = [predict(record.read_text(), "sm_90", warm=False) for record in records]
        counted[name := versions[1]["set"]] += zip(versions, predictions, strict=True)
        for n, (version, head) in enumerate(zip(versions[1:], predictions[1:], strict=True), 1):
            ratios = version["seconds"] / versions[0]["seconds"], head.seconds / base.seconds
            cause = diagnose(base.side, head.side, ratios[1]).cause if ratios[1] >= HARMLESS else None
            edits[name].append((f"{kernel} {n}", version["label"], *ratios, cause, base.doubt or head.doubt))
    for name in edits:
        score_edits(name, edits[name], lists=name in arguments.list)
        score_counts(counted[name])
