"""What a device timer has to do."""

from typing import Protocol


class Recorder(Protocol):
    name: str
    sees_all_streams: bool

    def start(self) -> None:
        """Queued just before a launch."""

    def stop(self) -> None:
        """Queued just after it."""

    def collect(self, *, busy_only: bool = False) -> list[float]:
        """Seconds for each launch since the last call, once the device is idle. `busy_only` leaves out gaps."""
