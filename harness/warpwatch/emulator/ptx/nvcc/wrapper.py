"""The command `python -m warpwatch.emulator --ptx`."""

import os
import shlex
import sys
from pathlib import Path

from warpwatch.emulator.arguments import parse
from warpwatch.emulator.host_compiler import HostCompiler
from warpwatch.emulator.ptx.nvcc import libraries
from warpwatch.emulator.ptx.nvcc.arguments import FLAG_VARIABLES, Arguments, read, target_number
from warpwatch.emulator.ptx.nvcc.real_toolkit import NoNvccError, RealToolkit
from warpwatch.emulator.ptx.nvcc.stand_in import StandIn
from warpwatch.emulator.ptx.nvcc.toolkit import Toolkit
from warpwatch.errors import UsageError

_USAGE = (
    "usage: python -m warpwatch.emulator --ptx --arch=ARCH [--nvcc=nvcc] [--host-compiler=c++] "
    "(NVCC_ARGUMENTS... | --print-env)"
)
_OWN_FLAGS = ("--arch=", "--nvcc=", "--host-compiler=", "--toolkit=")
_NOT_FOUND = 127  # as a shell says it
_MARK = Path(__file__).with_name("needs_stand_in.h")


def main(arguments: list[str]) -> int:
    try:
        return _run(arguments)
    except (UsageError, OSError) as error:
        print(f"warpwatch emulator: error: {error}", file=sys.stderr)
        return _NOT_FOUND if isinstance(error, NoNvccError) else 2


def _run(given: list[str]) -> int:
    own = dict(word.split("=", 1) for word in given if word.startswith(_OWN_FLAGS))
    words = [word for word in given if not word.startswith(_OWN_FLAGS)]
    words.remove("--ptx")  # A second one is nvcc's own.
    if not words or words == ["--help"]:
        print(_USAGE)
        return 0 if words else 2
    real = RealToolkit.find(own.get("--nvcc", "nvcc"))
    if "--version" in words or "-V" in words:
        print(real.version, end="")
        return 0
    toolkit = _toolkit(real, own)
    if words == ["--print-env"]:
        toolkit.write_link_scripts()
        print(f"# {' '.join(real.version.split())}")
        print("".join(f"export {name}={shlex.quote(value)}\n" for name, value in toolkit.variables().items()), end="")
        return 0
    arguments = read(words)
    # Our libraries come first, since the user's -L may name the real toolkit's.
    command = [str(toolkit.driver), *_code_flags(arguments, toolkit.arch), "-L", str(toolkit.folder / "lib64")]
    command += arguments.words
    if arguments.links:
        command += _link_flags(arguments, toolkit)
    variables = {name: value for name, value in os.environ.items() if name not in FLAG_VARIABLES}
    return os.execve(command[0], command, variables)


def _toolkit(real: RealToolkit, own: dict[str, str]) -> Toolkit:
    command = parse([f"{flag}={value}" for flag, value in own.items() if flag in ("--arch", "--host-compiler")])
    if command.architecture.is_amd:
        raise UsageError(f"PTX is NVIDIA's, and {own['--arch']} is AMD's. Leave out --ptx.")
    compiler_flag = f"--host-compiler={own.get('--host-compiler', 'c++')}"
    stand_in = StandIn(real, HostCompiler.find(command.host_compiler), command.architecture, compiler_flag)
    if "--toolkit" in own:  # Its own nvcc is calling, perhaps where it can be read but is not in the cache.
        return Toolkit(Path(own["--toolkit"]), stand_in, own["--arch"])
    return Toolkit.of(stand_in, own["--arch"])


def _code_flags(arguments: Arguments, arch: str) -> list[str]:
    number = target_number(arch)
    code = "sm" if arguments.has("-cubin", "--cubin") else "compute"
    # -G gives lines too, and nvcc warns of both together.
    lines = [] if arguments.has("-G", "--device-debug") else ["-lineinfo"]
    return [f"-gencode=arch=compute_{number},code={code}_{number}", "--no-compress", *lines, "-include", str(_MARK)]


def _link_flags(arguments: Arguments, toolkit: Toolkit) -> list[str]:
    if not (toolkit.folder / "lib64" / "libcudart.so").exists():
        toolkit.write_link_scripts()
    folders, stand_in = [*arguments.header_folders, *toolkit.header_folders], toolkit.library()
    objects = {libraries.object_for(file, folders, toolkit.stand_in.compiler) for file in arguments.libraries}
    # A run path gives way to LD_LIBRARY_PATH, by which a product that has moved finds the stand-in.
    run_path = ["-Xlinker", "--enable-new-dtags", "-Xlinker", "-rpath", "-Xlinker", f'"{stand_in.parent}"']
    return [*sorted(str(path) for path in objects if path), "-cudart=shared", *run_path]
