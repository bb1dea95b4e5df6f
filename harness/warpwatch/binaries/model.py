"""The records that describe a build's machine code."""

from collections.abc import Mapping
from dataclasses import dataclass, field


class UnreadableError(Exception):
    """A file's bytes are not what its header promises. The message finishes a sentence about the file."""


@dataclass(frozen=True, kw_only=True)
class KernelCode:
    name: str  # demangled; unique within a build
    arch: str
    metrics: Mapping[str, int]  # the binary metrics of `warpwatch.metrics` that the vendor records
    code_hash: str


@dataclass(frozen=True, kw_only=True)
class Binaries:
    kernels: tuple[KernelCode, ...] = ()
    device_hash: str = ""  # empty for a build with no device code
    device_hashes: Mapping[str, str] = field(default_factory=dict)  # of each file that has some, by its path
    code_hash: str = ""  # of the files that hold device or host code; empty for a build with none
    content_hash: str = ""  # equal for two builds with the same device and host code and data
    notes: tuple[str, ...] = ()  # what could not be read


@dataclass(frozen=True, kw_only=True)
class DeviceCode:
    """One image for one GPU: a cubin, an AMD code object, or text that is compiled later."""

    fingerprint: str
    kernels: tuple[KernelCode, ...] = ()  # still under their mangled names
    note: str = ""
    image: bytes = field(default=b"", repr=False)  # the ELF file that holds those kernels
