"""Counts each version of the kernels in edits/ in the PTX emulator, with no GPU. bench/predictions.py scores that.

python bench/predictions_count.py FOLDER KERNEL.cu ...      FOLDER gets a record for each version, and keeps the builds
"""

import ctypes
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from warpwatch.analysis.explaining.hardware import hardware_of
from warpwatch.cores import job_cores

EDITS, ARCH, VERSIONS, ELEMENTS = Path(__file__).with_name("edits"), "sm_90", range(7), 1 << 24
INCLUDE = re.compile(r"^#(include .*|pragma once)$", re.MULTILINE)


def built(source: Path, folder: Path) -> Path:
    """One library has all the versions, since most of nvcc's time goes on the headers."""
    text = (EDITS / "edit.h").read_text() + source.read_text()
    headers = "".join(f"#{line}\n" for line in INCLUDE.findall(text) if "<" in line)
    versions = (INCLUDE.sub("", text).replace("= EDIT", f"= {n}").replace("int run(", f"int run{n}(") for n in VERSIONS)
    unit = headers + "".join(f"namespace v{n} {{\n{version}\n}}\n" for n, version in enumerate(versions))
    combined, library = folder / source.name, folder / f"lib{source.stem}.so"
    if not library.exists() or combined.read_text() != unit:
        combined.write_text(unit)
        flags = [f"--arch={ARCH}", "-std=c++17", "-w", "-shared", "-Xcompiler", "-fPIC"]
        subprocess.run([*WRAPPER, *flags, combined, "-o", library], check=True)
    return library


def count(library: Path) -> None:
    loaded = ctypes.CDLL(str(library))
    arrays = [aligned(np.random.default_rng(seed).random(ELEMENTS, np.float32)) for seed in range(3)]
    for n in VERSIONS:
        record = library.with_name(f"{library.stem.removeprefix('lib')}-{n}.jsonl")
        record.unlink(missing_ok=True)
        os.environ["WARPWATCH_EMULATOR_COUNTS"] = str(record)
        arrays[-1].fill(0)
        started = time.monotonic()
        assert loaded[f"run{n}"](*(ctypes.c_void_p(array.ctypes.data) for array in arrays), None) == 0
        print(f"{record.stem} {time.monotonic() - started:.2f} s", flush=True)


def aligned(array: np.ndarray) -> np.ndarray:
    room = np.empty(array.nbytes + 512, np.uint8)
    copy = room[-room.ctypes.data % 512 :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy


WRAPPER = [sys.executable, "-m", "warpwatch.emulator", "--ptx"]

if __name__ == "__main__":
    if sys.argv[1] == "--library":
        sys.exit(count(Path(sys.argv[2])))
    (folder := Path(sys.argv[1]).resolve()).mkdir(parents=True, exist_ok=True)
    variables = {
        "WARPWATCH_EMULATOR_MULTIPROCESSORS": str(hardware_of(ARCH).multiprocessors),
    }

    def in_a_process(source: str) -> int:
        command = [sys.executable, __file__, "--library", built(Path(source), folder)]
        return subprocess.run(command, env=os.environ | variables, check=False).returncode

    with ThreadPoolExecutor(job_cores()) as pool:
        sys.exit(any(list(pool.map(in_a_process, sys.argv[2:]))))
