"""The settings of a cell that runs in a container."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Image:
    """Where a toolchain's containers come from, and what they may use."""

    name: str = ""  # pulled when missing; empty when `dockerfile` is given
    dockerfile: Path | None = None
    context: Path | None = None  # default: the Dockerfile's folder
    args: Mapping[str, str] = field(default_factory=dict)
    build_network: str = "default"  # the network that is used while the image is built
    network: bool = False  # whether builds and workers have a network
    memory: int = 8 << 30  # bytes
    python: str = "python3"
