"""Where a kernel's shared variables lie."""

from warpwatch.emulator.ptx.names import Symbol
from warpwatch.emulator.ptx.syntax import Declaration

_RESERVED_BYTES = 1024  # CUDA keeps these for itself, from sm_80 on
# An overrun lands in the gap, where it shows. ptxas often aligns more than it is asked to, and kernels lean on that.
_GAP = 128
_DYNAMIC_ALIGNMENT = 1024


class SharedLayout:
    def __init__(self) -> None:
        self.lines = [f"shared 0 {_RESERVED_BYTES} -"]  # as device/modules.cpp reads them
        self.static_bytes = 0
        self._end = _RESERVED_BYTES

    def place(self, variable: Declaration) -> Symbol:
        if not variable.size:
            return Symbol("dynamic_start", "shared")
        start = _rounded_up(self._end + _GAP, max(variable.alignment, _GAP))
        self._end = start + variable.size
        self.static_bytes = _rounded_up(self.static_bytes, variable.alignment) + variable.size
        self.lines.append(f"shared {start} {variable.size} {variable.name}")
        return Symbol(f"{start}ull", "shared", variable.size)

    @property
    def dynamic_start(self) -> int:
        return _rounded_up(self._end + _GAP, _DYNAMIC_ALIGNMENT)


def _rounded_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
