"""Both timers against CUPTI's own records of a spin kernel, and what each hazard does to them. Needs an NVIDIA GPU."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from known_project import make_project, warpwatch

CYCLES = (2_000, 10_000, 40_000)


def record_with_cupti(source: str) -> None:
    """The reference: no gate, marks or flush, and none of the harness's code."""
    import cupy
    import numpy as np
    from cupti import cupti

    text = Path(source).read_text()
    kernel = cupy.RawKernel('extern "C" ' + text[text.index("__global__") : text.index("// Bound by")], "spin_kernel")
    done, seconds, medians = cupy.zeros(1, np.int32), [], {}
    cupti.activity_register_callbacks(
        lambda: (1 << 20, 0), lambda records: seconds.extend((record.end - record.start) / 1e9 for record in records)
    )
    cupti.activity_enable(cupti.ActivityKind.CONCURRENT_KERNEL)
    for cycles in CYCLES:
        for _ in range(300):
            kernel((1,), (1,), (np.int64(cycles), done))
            cupy.cuda.runtime.deviceSynchronize()
        cupti.activity_flush_all(1)
        medians[cycles] = statistics.median(seconds[-200:])
    print(json.dumps(medians))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_project(folder)
        reference = json.loads(subprocess.check_output([sys.executable, __file__, folder / "work.cu"]))
        print(f"{'µs':24}" + "".join(f"{cycles:>10,}" for cycles in CYCLES) + " cycles")
        print(f"{'CUPTI records':24}" + "".join(f"{reference[str(cycles)] * 1e6:10.2f}" for cycles in CYCLES))
        for timer in ("cupti", "events"):
            for cache in ([], ["--warm"]):
                rows = warpwatch(folder, "run", "base", "--bench", "^Spin", "--timer", timer, *cache)["results"]
                times = {row["case"]: row for row in rows if row["metric"] == "time"}
                chosen = [times[f"cycles={cycles}"] for cycles in CYCLES]
                print(f"{chosen[0]['timer']:24}" + "".join(f"{row['value'] * 1e6:10.2f}" for row in chosen), flush=True)
        for timer in ("cupti", "events") if "--no-hazards" not in sys.argv else ():
            print(f"\nHazards, by {timer}; each spins for 40,000 cycles")
            for row in warpwatch(folder, "run", "base", "--bench", "^Hazard", "--timer", timer)["results"]:
                if row["benchmark"] == "Hazard" and (row["metric"] == "time" or row["status"] != "ok"):
                    reading = f"{row['value'] * 1e6:.2f} µs {row['timer']}" if row["status"] == "ok" else row["status"]
                    print(f"  {row['case']:48}{reading}  {row['reason'][:90]}", flush=True)


if __name__ == "__main__":
    record_with_cupti(sys.argv[1]) if sys.argv[1:] and sys.argv[1].endswith(".cu") else main()
