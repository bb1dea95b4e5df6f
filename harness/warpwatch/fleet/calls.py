"""The one function that Dask runs. The scheduler imports this module, so it imports nothing else of Warpwatch."""

from typing import Any

from distributed import get_worker

NAME = "warpwatch"  # Dask's key for our offer, our worker extension and our events


class HostLeftError(Exception):
    """The host can do no more for this job, through no fault of the task."""


class HostFaultError(HostLeftError):
    """The host's machine has failed, as by a full disk."""


def perform(identity: str, job: str, payload: bytes) -> bytes:
    """Passes a call to this worker's agent. It stays pickled, so that Dask does not search it for its own objects."""
    agent: Any = get_worker().extensions[NAME]
    return bytes(agent.perform(identity, job, payload))
