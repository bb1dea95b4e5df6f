"""Asks the real ptxas how many registers a kernel's threads take, since a block that needs too many cannot launch."""

import re
import subprocess
import tempfile
from pathlib import Path

from warpwatch.emulator.ptx.syntax import Module

NOMINAL_REGISTERS = 32  # with which any block fits


def count_registers(ptxas: str, options: str, module: Module, kernel: str) -> int:
    """ptxas cannot tell for a kernel that calls into another file."""
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "module.ptx")).write_text(module.text, "latin-1")
        command = [
            ptxas,
            *options.split(),
            f"-arch={module.target}",
            "-v",
            "-e",
            kernel,
            str(source),
            "-o",
            f"{scratch}/o",
        ]
        used = re.search(rb"Used (\d+) registers", subprocess.run(command, capture_output=True, check=False).stderr)
    return int(used[1]) if used else NOMINAL_REGISTERS
