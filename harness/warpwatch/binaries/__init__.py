"""Reads what a build's files say of its kernels, with neither a GPU nor a vendor's tool."""

from warpwatch.binaries.folder import read_binaries
from warpwatch.binaries.model import Binaries, KernelCode

__all__ = ["Binaries", "KernelCode", "read_binaries"]
