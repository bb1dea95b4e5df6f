"""What a build's files say of its kernels, read with neither a GPU nor a vendor's tool."""

from warpwatch.binaries.folder import read_binaries
from warpwatch.binaries.model import UNITS, Binaries, KernelCode

__all__ = ["UNITS", "Binaries", "KernelCode", "read_binaries"]
