"""The translator, which the stand-in starts when a kernel or a variable is first asked for."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warpwatch.emulator.host_compiler import compiler_words
from warpwatch.emulator.ptx.assembling import assemble
from warpwatch.emulator.ptx.compiling import compiled
from warpwatch.emulator.ptx.counted import CountedKernel
from warpwatch.emulator.ptx.kernels import translate_kernel
from warpwatch.emulator.ptx.linking import Program
from warpwatch.emulator.ptx.parser import parse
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
    parser.add_argument("--counted-with", help="options for ptxas; the kernel is then translated to be counted")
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
    found, counted = program.kernel(options.kernel), None if options.counted_with is None else CountedKernel()
    if found and options.registers_with is not None:
        return [str(assemble(options.ptxas, options.registers_with, found[1], options.kernel).registers)]
    if not found or not (kernel := translate_kernel(program, options.kernel, counted)):
        return []
    with ThreadPoolExecutor() as pool:
        library = pool.submit(compiled, kernel, compiler_words(options.host_compiler), options.stand_in, options.folder)
        told = []
        if counted:
            told = counted.lines(found[0], assemble(options.ptxas, options.counted_with, found[1], options.kernel))
        return [f"code {library.result().name}", *kernel.description, *told]


main()
