"""Stock `asv run` and `asv continuous` on this repository, in one cell: python bench/stock_asv.py CELL REGEX."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]


def main(cell: str, bench: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        clone = Path(home, "clone")
        subprocess.run(["git", "clone", "-q", REPOSITORY, clone], check=True)
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(
            ["git", *identity, "commit", "-q", "--allow-empty", "-m", "Change nothing"], cwd=clone, check=True
        )
        choice = ["-E", f"warpwatch:{cell}", "--bench", bench, "--record-samples"]
        for arguments in (["machine", "--yes"], ["run", "HEAD^!", *choice], ["continuous", "HEAD~", "HEAD", *choice]):
            # asv keeps its machine file in the home folder.
            env = {**os.environ, "HOME": home}
            done = subprocess.run(
                [sys.executable, "-m", "asv", *arguments], cwd=clone, env=env, capture_output=True, text=True
            )
            print(f"asv {arguments[0]}: exit {done.returncode}; {(done.stdout + done.stderr).strip().splitlines()[-1]}")
        for path in clone.glob(".asv/results/*/*-warpwatch-*.json"):
            file = json.loads(path.read_text())
            for name, values in file["results"].items():
                columns = dict(zip(file["result_columns"], values, strict=False))
                for index, (case, value) in enumerate(zip(columns["params"][0], columns["result"], strict=True)):
                    if value is None or value >= 0:
                        samples = (columns.get("samples") or {index: None})[index] or []
                        print(f"{file['commit_hash'][:8]} {name}({case}): {value}, {len(samples)} samples")


if __name__ == "__main__":
    main(*sys.argv[1:])
