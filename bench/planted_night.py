"""Two nights of our kernels on an NVIDIA GPU, with a slow-down planted between them. The README's picture shows it.

python bench/planted_night.py STORE
python bench/report_screenshot.py STORE docs/report.png --sections verdict,alarms,grid --open float16
"""

import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
SLOWED = r"Dense\(m=1, k=4096, n=4096, dtype=float16"
# Without the cases whose references take seconds.
QUICK = r"^(?!.*(m=409|x=water|padding=|image=(71|224)|alphabet=(5000|1023)|labels=650)).*\("
COMMITS, FIRST_NIGHT, CULPRIT = 12, 5, 8


def main(store: Path) -> int:
    with tempfile.TemporaryDirectory() as clone:

        def call(*command: str) -> int:
            return subprocess.run(command, cwd=clone, check=False).returncode

        def warpwatch(*arguments: str) -> int:
            return call(sys.executable, "-m", "warpwatch", *arguments, "--store", str(store))

        call("git", "clone", "-q", str(REPOSITORY), ".")
        for number in range(COMMITS):
            subject = f"Edit note {number}"
            Path(clone, "NOTES").write_text(subject)
            if number == CULPRIT:
                subject, header = "Keep fewer loads in flight (planted)", Path(clone, "kernels/matmul/small_batch.h")
                header.write_text(header.read_text().replace("kRows == 1 ? 8 : 4", "kRows == 1 ? 2 : 4"))
            call("git", "add", ".")
            call("git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", subject)
        earlier = f"HEAD~{COMMITS - 1 - FIRST_NIGHT}"
        warpwatch("run", f"HEAD~{COMMITS}..{earlier}", "--cell", "cuda/sm_90", "--bench", SLOWED)
        first = warpwatch("nightly", "--branch", earlier, "--bench", QUICK)
        warpwatch("run", f"{earlier}..HEAD~", "--cell", "cuda/sm_90", "--bench", SLOWED)
        second = warpwatch("nightly", "--branch", "HEAD", "--bench", QUICK)
    print(f"The first night exits with {first}, and the second with {second}.")
    return int((first, second) != (0, 1))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
