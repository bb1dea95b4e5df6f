"""Finds the image that holds a kernel, and reads what a vendor's disassembler prints for it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from warpwatch.binaries import elf
from warpwatch.binaries.bounds import unpack
from warpwatch.binaries.elf import Elf
from warpwatch.binaries.folder import device_code_in
from warpwatch.binaries.model import KernelCode, UnreadableError
from warpwatch.binaries.names import demangle
from warpwatch.binaries.nvidia import launch_attributes

Listing = tuple[str, ...]  # an instruction on each line, with no address or encoding
_REQUIRED_BLOCK = 0x10


@dataclass(frozen=True)
class KernelImage:
    code: KernelCode  # under its demangled name
    symbol: str
    image: bytes = field(repr=False)

    def allows(self, block: Sequence[int]) -> bool:
        """Whether it can be launched in blocks of that shape. Triton compiles a kernel for just one."""
        cubin = Elf(self.image)
        attributes = dict(launch_attributes(cubin, self.symbol.encode())) if cubin.machine == elf.EM_CUDA else {}
        return _REQUIRED_BLOCK not in attributes or unpack("<III", attributes[_REQUIRED_BLOCK], 0) == tuple(block)


@dataclass(frozen=True, kw_only=True)
class Disassembler:
    name: str
    how_to_install: str
    options: Callable[[bytes, Sequence[str]], list[str]]  # to print only these symbols of that image
    read: Callable[[str], dict[str, Listing]]  # by symbol


def kernel_images(files: Iterable[Path]) -> Iterator[KernelImage]:
    """The kernels of those files that can be read."""
    for path in files:
        with suppress(OSError, UnreadableError):
            for found in device_code_in(path):
                names = demangle(kernel.name for kernel in found.kernels)
                for kernel in found.kernels:
                    yield KernelImage(replace(kernel, name=names[kernel.name]), kernel.name, found.image)


def disassembler_for(image: bytes) -> Disassembler:
    return NVDISASM if Elf(image).machine == elf.EM_CUDA else LLVM_OBJDUMP


def _nvidia_options(image: bytes, symbols: Sequence[str]) -> list[str]:
    names = (symbol.name.decode(errors="replace") for symbol in Elf(image).symbols())
    indices = (str(index) for index, name in enumerate(names) if name in symbols)
    return ["--print-code", "--cuda-function-index", ",".join(indices)]


def _read_nvidia(text: str) -> dict[str, Listing]:
    """A kernel's section also holds the functions that it calls, such as a division's slow path."""
    _, *parts = re.split(r"(?m)^\s*\.section\s+\.text\.([^,\s]+)", text)
    instructions = (re.findall(r"(?m)^\s*/\*[0-9a-f]{4,}\*/\s+(.*?)\s*;", part) for part in parts[1::2])
    return {symbol: _unpadded(lines, "NOP") for symbol, lines in zip(parts[::2], instructions, strict=True)}


def _read_amd(text: str) -> dict[str, Listing]:
    _, *parts = re.split(r"(?m)^[0-9a-f]{16} <(.+)>:$", text)
    instructions = (re.findall(r"(?m)^\t(\S.*?)\s*//", part) for part in parts[1::2])
    padding = ("s_nop 0", "s_code_end")
    return {symbol: _unpadded(lines, *padding) for symbol, lines in zip(parts[::2], instructions, strict=True)}


def _unpadded(lines: list[str], *padding: str) -> Listing:
    while lines and lines[-1] in padding:
        lines.pop()
    return tuple(" ".join(line.split()) for line in lines)


NVDISASM = Disassembler(
    name="nvdisasm",
    how_to_install="It comes with the CUDA Toolkit, and with `pip install nvidia-cuda-nvdisasm`.",
    options=_nvidia_options,
    read=_read_nvidia,
)
LLVM_OBJDUMP = Disassembler(
    name="llvm-objdump",
    how_to_install="It comes with ROCm, and with LLVM.",
    options=lambda _, symbols: ["--disassemble", f"--disassemble-symbols={','.join(symbols)}"],
    read=_read_amd,
)
