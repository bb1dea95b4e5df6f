"""Asks the real ptxas for a kernel's machine code, and for the registers that its threads take."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from warpwatch.emulator.ptx.syntax import Module

NOMINAL_REGISTERS = 32  # with which any block fits


@dataclass(frozen=True)
class Assembled:
    cubin: bytes  # empty if ptxas failed, as it does for a kernel that calls into another file
    log: str

    @property
    def registers(self) -> int:
        used = re.search(r"Used (\d+) registers", self.log)
        return int(used[1]) if used else NOMINAL_REGISTERS


def assemble(ptxas: str, options: str, module: Module, kernel: str) -> Assembled:
    """The cubin says which line of the PTX each instruction comes from."""
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "module.ptx"), Path(scratch, "module.cubin")
        source.write_text(module.text, "latin-1")
        flags = [*options.split(), f"-arch={module.target}", "-v", "--generate-line-info", "-e", kernel]
        done = subprocess.run([ptxas, *flags, str(source), "-o", str(output)], capture_output=True, check=False)
        return Assembled(b"" if done.returncode else output.read_bytes(), done.stderr.decode("latin-1"))
