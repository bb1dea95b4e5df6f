"""The translator, which the stand-in starts when a kernel or a variable is first asked for."""

import argparse
import sys
from pathlib import Path

from warpwatch.emulator.host_compiler import compiler_words
from warpwatch.emulator.ptx.compiling import compiled
from warpwatch.emulator.ptx.kernels import translate_kernel
from warpwatch.emulator.ptx.linking import Program
from warpwatch.emulator.ptx.parser import parse
from warpwatch.emulator.ptx.registers import count_registers
from warpwatch.emulator.ptx.syntax import PtxError
from warpwatch.emulator.ptx.variables import describe_variables
from warpwatch.errors import UsageError


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Reads PTX modules, each ended by a zero byte, and describes one part."
    )
    parser.add_argument("--host-compiler", default="c++")
    parser.add_argument("--stand-in", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--kernel", help="without it, the variables are described")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--registers-with", help="options for ptxas; the kernel's registers are then all that is told")
    options = parser.parse_args()
    try:
        lines = _describe(options)
    except PtxError as error:
        lines = [f"unreadable {error}"]
    except (UsageError, OSError) as error:
        lines = ["error " + " ".join(str(error).split())]
    sys.stdout.buffer.write("".join(f"{line}\n" for line in [*lines, "end"]).encode("latin-1", "replace"))


def _describe(options: argparse.Namespace) -> list[str]:
    # Latin-1 carries every byte of a file's name through unchanged.
    program = Program([parse(text) for text in sys.stdin.buffer.read().decode("latin-1").split("\0")])
    if options.kernel is None:
        return describe_variables(program)
    if options.registers_with is not None and (found := program.kernel(options.kernel)):
        return [str(count_registers(options.ptxas, options.registers_with, found[1], options.kernel))]
    if not (kernel := translate_kernel(program, options.kernel)):
        return []
    command = compiler_words(options.host_compiler)
    return [f"code {compiled(kernel, command, options.stand_in, options.folder).name}", *kernel.description]


main()
