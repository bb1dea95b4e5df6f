"""Cells that run inside an image, on Docker or Podman."""

from warpwatch.runtime.containers.ownership import stop_all
from warpwatch.runtime.containers.runtime import open_runtime

__all__ = ["open_runtime", "stop_all"]
