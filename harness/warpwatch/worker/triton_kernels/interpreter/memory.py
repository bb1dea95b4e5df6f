"""The memory that a launch may touch: the whole storage of each tensor that it is given."""

from typing import Any

import numpy as np

from warpwatch.suite.formats import Array
from warpwatch.worker.triton_kernels.interpreter.limits import KernelError, UnsupportedError

_NEVER_MAPPED = 1 << 16


class Memory:
    def __init__(self) -> None:
        self._regions: list[tuple[int, int, str]] = []
        self.has_other_pointers = False  # the kernel has made pointers of integers, so any address may be right

    def admit(self, name: str, tensor: Any) -> int:
        """Returns the tensor's address."""
        whole = getattr(tensor, "base", tensor)  # `triton.reinterpret` wraps a tensor
        if not hasattr(whole, "untyped_storage"):
            self.has_other_pointers = True
            return int(tensor if isinstance(tensor, int) else tensor.data_ptr())
        if whole.device.type != "cpu":
            raise UnsupportedError(f"a tensor on the device {whole.device}")
        storage = whole.untyped_storage()
        self._regions.append((storage.data_ptr(), storage.data_ptr() + storage.nbytes(), name))
        return int(tensor.data_ptr())

    def check(self, access: str, pointers: Any, mask: Array | None) -> None:
        addresses = pointers.data if mask is None or mask.all() else pointers.data[mask.astype(bool)]
        if not addresses.size:
            return
        size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        low, high = int(addresses.min()), int(addresses.max()) + size
        if self.has_other_pointers and low >= _NEVER_MAPPED:
            return
        if any(start <= low and high <= end for start, end, _ in self._regions):
            return
        outside = np.ones(addresses.shape, bool)
        for start, end, _ in self._regions:
            outside &= (addresses < start) | (addresses + np.uint64(size) > end)
        if outside.any():
            raise KernelError(f"{access} out of bounds{self._nearest(int(addresses[outside][0]))}")

    def _nearest(self, address: int) -> str:
        if not self._regions:
            return ""
        start, end, name = min(self._regions, key=lambda region: max(region[0] - address, address - region[1]))
        return f", at byte {address - start:,} of {name}, which has {end - start:,} bytes"
