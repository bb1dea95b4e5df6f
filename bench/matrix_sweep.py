"""Times the shapes round the matrix benchmarks' own against cuBLAS and cuDNN. Needs an NVIDIA GPU.

    python bench/matrix_sweep.py [--cell cuda/sm_90] [--bench REGEX]

The shapes become the only benchmarks of a scratch copy of the project, which `warpwatch run` checks and times.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

SUITE = """
from warpwatch import Case

from . import batch_matmul, conv, dense


class Dense(dense.Dense):
    cases = [
        Case(m=m, k=k, n=n, dtype="float16")
        for m, k, n in [
            (2048, 2048, 2048), (3072, 4096, 5120), (4000, 4000, 4000), (2047, 2047, 2047), (3001, 4099, 3503),
            (1024, 1024, 1024), (777, 901, 1203), (1500, 1499, 1001),
            (1, 2048, 8192), (1, 11008, 4096), (4, 4096, 4096), (32, 4096, 4096),
        ]
    ]


class BatchMatmul(batch_matmul.BatchMatmul):
    cases = [
        Case(batch=batch, m=m, k=k, n=n, dtype="float16")
        for batch, m, k, n in [(64, 384, 64, 384), (32, 1024, 128, 1024), (128, 257, 64, 257), (48, 145, 80, 145)]
    ]


class Conv(conv.ConvBiasReluAdd):
    cases = [
        Case(n=32, image=71, c=192, k=256, filter=3, stride=2, pad=1),
        Case(n=32, image=56, c=128, k=128, filter=3, pad=1),
        Case(n=64, image=14, c=256, k=512, filter=3, pad=1),
        Case(n=16, image=35, c=96, k=192, filter=5, pad=2),
    ]
"""


def scratch_project(folder: Path) -> None:
    for name in ("kernels", "matrix"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "build"))
    shutil.copy(ROOT / "asv.conf.json", folder)
    (folder / "kernels/benchmarks/sweep.py").write_text(SUITE)
    git = ["git", "-c", "user.name=sweep", "-c", "user.email=sweep@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "-m", "Sweep"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)


def print_table(results: list[dict]) -> None:
    times = {(row["benchmark"], row["case"]): row["value"] for row in results if row["metric"] == "time"}
    print("| Operation | Case | µs | Rival | Its time over ours |\n|---|---|---:|---|---:|")
    for row in results:
        name, case = row["benchmark"].removeprefix("sweep."), row["case"]
        if row["status"] != "ok":
            print(f"| {name} | {case} | | {row['status']}: {row['reason']} | |")
        elif row["metric"].startswith("speedup:"):
            rival = row["metric"].removeprefix("speedup:")
            print(f"| {name} | {case} | {times[row['benchmark'], case] * 1e6:.1f} | {rival} | {row['value']:.2f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cell", default="cuda/sm_90")
    parser.add_argument("--bench", default="", help="only the shapes that match")
    options = parser.parse_args()
    selection = ["--cell", options.cell, "--bench", rf"^sweep\..*(?:{options.bench})"]
    with tempfile.TemporaryDirectory() as folder:
        scratch_project(Path(folder))
        command = [sys.executable, "-m", "warpwatch", "run", "--json", *selection]
        finished = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    if finished.stdout:
        print_table(json.loads(finished.stdout)["results"])
    return finished.returncode


if __name__ == "__main__":
    sys.exit(main())
