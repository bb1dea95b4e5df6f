"""Triton kernels in a cell that has no GPU."""

from warpwatch.worker.protocol import Settings


def prepare_triton(settings: Settings) -> None:
    """Must come before anything imports Triton. A second call changes nothing."""
