"""Records what a GPU makes of each form of each PTX instruction, for tests/emulator/ptx/test_instructions.py.

    python bench/record_instructions.py [--seed N] [--scale N] [FILE]

Needs a GPU with sm_90 and the CUDA toolkit.
"""

import argparse
import datetime
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.instructions.forms import Kernel
from support.instructions.recording import RECORDING, Recording, save
from support.instructions.running import FAMILIES, run

TOOLKIT = Path(shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas").resolve().parents[1]


def valid_forms(family):
    """Leaves out the forms on whose lines ptxas finds an error."""
    forms = family.forms
    while True:
        lines = Kernel(forms, family.threads).lines()
        with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
            file.write("\n".join([*lines, "unfinished"]))  # The last word spares ptxas from making code.
            file.flush()
            errors = subprocess.run([TOOLKIT / "bin/ptxas", "-arch=sm_90a", file.name], capture_output=True, text=True)
        first = len(lines) - len(forms)
        refused = {int(line) - first for line in re.findall(r"line (\d+); (?:error|fatal)", errors.stderr)}
        if min(refused) < 0:
            sys.exit(errors.stderr)
        if min(refused) >= len(forms):
            return forms
        forms = [form for index, form in enumerate(forms) if index not in refused]


def record(seed, scale):
    def record_family(family):
        return run(TOOLKIT / "lib64/libcudart.so.13", family, valid_forms(family), seed, family.blocks * scale)

    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    card, driver = subprocess.check_output(query, text=True).strip().split(", ")
    with ThreadPoolExecutor() as threads:
        results = dict(zip(FAMILIES, threads.map(record_family, FAMILIES.values()), strict=True))
    return Recording({"card": card, "driver": driver, "date": str(datetime.date.today())}, seed, scale, results)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=RECORDING)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of operands")
    options = parser.parse_args()
    save(record(options.seed, options.scale), options.file)


if __name__ == "__main__":
    main()
