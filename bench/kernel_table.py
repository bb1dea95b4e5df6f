"""Our kernels against the vendors' libraries, with each one's share of the roofline. Needs an H100 and PyTorch.

python bench/kernel_table.py [RUN.json]

With no argument it calls `warpwatch run`. Given the JSON of an earlier run, it only prints the table.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from warpwatch.records import CaseKey
from warpwatch.selection import exact_pattern

REPOSITORY = Path(__file__).resolve().parents[1]
CELL = "cuda/sm_90"


@dataclass(frozen=True)
class Row:
    title: str
    benchmark: str
    case: str
    recorded: float | None = None  # seconds that DeePMD-kit bc902da took on an H100; it cannot run beside ours


def dense(m: int, k: int, n: int) -> Row:
    return Row(f"dense fp16 {m}×{k}×{n}", "dense.Dense", f"m={m}, k={k}, n={n}, dtype=float16")


def batched(side: int) -> Row:
    case = f"batch=96, m={side}, k=64, n={side}, dtype=float16"
    return Row(f"batch matmul fp16, 96 of {side}×64×{side}", "batch_matmul.BatchMatmul", case)


def ctc(labels: int, alphabet: int) -> Row:
    case = f"dtype=float32, frames=150, samples=64, labels={labels}, alphabet={alphabet}"
    return Row(f"CTC fp32, alphabet of {alphabet}", "ctc.Loss", case)


def tabulate(title: str, name: str, recorded: float) -> Row:
    case = "dtype=float64, atoms=12288, slots=92, channels=100, x=water"
    return Row(f"tabulate fp64, {title}", f"tabulate.{name}", case, recorded)


ROWS = (
    dense(4096, 4096, 4096),
    dense(4095, 4095, 4095),
    dense(1000, 1001, 1003),
    dense(1, 4096, 4096),
    batched(512),
    batched(197),
    Row("conv + bias + ReLU + add", "conv.ConvBiasReluAdd", "n=128, image=71, c=192, k=256, filter=3, stride=2, pad=1"),
    ctc(40, 28),
    ctc(20, 5000),
    tabulate("forward", "Forward", 566e-6),
    tabulate("grad", "Grad", 685e-6),
    tabulate("grad_grad", "GradGrad", 687e-6),
)


def measure() -> str:
    bench = exact_pattern(CaseKey("case", row.benchmark, row.case) for row in ROWS)
    command = [sys.executable, "-m", "warpwatch", "run", "--cell", CELL, "--bench", bench, "--json"]
    return subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=False).stdout


def line(row: Row, results: list[dict]) -> str:
    own = [result for result in results if (result["benchmark"], result["case"]) == (row.benchmark, row.case)]
    values = {result["metric"]: result["value"] for result in own if result["status"] == "ok"}
    if "time" not in values:
        return f"| {row.title} | {own[0]['reason'] if own else 'not run'} | | | | | |"
    speeds = {name.removeprefix("speedup:"): value for name, value in values.items() if name.startswith("speedup:")}
    speeds |= {"DeePMD-kit, recorded": row.recorded / values["time"]} if row.recorded else {}
    best_rival = min(speeds, key=speeds.get, default="none")
    figures = f"{values['time'] * 1e6:.1f} | {values.get('throughput', 0):.1f} | {values.get('bandwidth', 0):.0f}"
    return f"| {row.title} | {figures} | {values['peak_share']:.0%} | {best_rival} | {speeds.get(best_rival, 0):.2f}× |"


def main() -> None:
    document = json.loads(Path(sys.argv[1]).read_text() if sys.argv[1:] else measure())
    results = [result for result in document["results"] if result["cell"] == CELL]
    print("| Operation | µs | TFLOP/s | GB/s | Of the roofline | Rival | Speed |\n|---|---:|---:|---:|---:|---|---:|")
    print("\n".join(line(row, results) for row in ROWS))
    peaks = [result for result in results if result["benchmark"] == "peak" and result["status"] == "ok"]
    print("\nPeaks:", "; ".join(f"{peak['case']} {peak['value']:.1f} {peak['unit']}" for peak in peaks))


if __name__ == "__main__":
    main()
