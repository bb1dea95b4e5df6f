"""One GPU, and the lists of GPUs that both vendors' visible-devices variables hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from warpwatch.selection import plain_arch


@dataclass(frozen=True, kw_only=True)
class Gpu:
    vendor: Literal["nvidia", "amd"]
    arch: str  # sm_90, gfx942
    model: str
    uuid: str  # the PCI address, for a card that has no UUID
    driver: str = ""
    index: int = 0  # in the vendor's own order, before any variable hides a GPU
    render_node: str = ""  # AMD's /dev/dri/renderD128
    kfd_id: int = 0  # AMD's `gpu_id`

    def runs(self, arch: str) -> bool:
        """Says whether this GPU runs code for `arch`. Suffixes, as in sm_90a and gfx90a:xnack-, are ignored."""
        return plain_arch(arch) == self.arch


def select_visible(gpus: Sequence[Gpu], setting: str | None) -> list[Gpu]:
    """Returns the GPUs that a list of indices and UUID prefixes names. As in CUDA and HIP, a bad entry ends it."""
    if setting is None:
        return list(gpus)
    chosen: list[Gpu] = []
    for entry in (part.strip() for part in setting.split(",")):
        if entry.isdecimal():
            named = list(gpus[int(entry) : int(entry) + 1])
        else:
            named = [gpu for gpu in gpus if len(entry) > 4 and gpu.uuid.lower().startswith(entry.lower())]
        if len(named) != 1:
            break
        if named[0] not in chosen:
            chosen += named
    return chosen
