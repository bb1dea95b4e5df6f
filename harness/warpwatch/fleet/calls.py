"""The one function that Dask runs. A scheduler imports it, so it needs nothing else of ours."""

from typing import Any

from distributed import get_worker

NAME = "warpwatch"  # of the offer, the worker's extension and the topic of events


class HostLeftError(Exception):
    """The host can do no more for this job, through no fault of the task."""


def perform(identity: str, job: str, payload: bytes) -> bytes:
    """Arguments and results are pickled by us, so that Dask does not take them apart looking for its own objects."""
    agent: Any = get_worker().extensions[NAME]
    return bytes(agent.perform(identity, job, payload))
