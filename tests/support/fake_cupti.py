"""A stand-in for cupti-python that delivers recorded activity, buffer by buffer, to whoever asked for it."""

from collections.abc import Iterable
from enum import IntEnum
from types import SimpleNamespace

from support.cupti_recording import Flush, Record


class FakeCupti:
    ActivityKind = IntEnum("ActivityKind", {"MEMCPY": 1, "MEMSET": 2, "KERNEL": 3, "CONCURRENT_KERNEL": 10})

    def __init__(self, flushes: Iterable[Flush], trace: list[str]) -> None:
        """`trace` is the stand-in CuPy's list of the kernels that it ran."""
        self.flushes = list(flushes)
        self._trace = trace
        self._enabled = set()

    def receive_records(self, library, receive) -> None:
        self._receive = receive

    def activity_enable(self, kind) -> None:
        self._enabled.add(kind.name)

    def activity_disable(self, kind) -> None:
        self._enabled.remove(kind.name)

    def activity_flush_all(self, flag: int) -> None:
        flush = self.flushes.pop(0)
        # A timer that did not launch the marks would not have been given their records.
        marks = sum(record.name == "warpwatch_mark" for record in flush.records)
        assert marks <= self._trace.count("mark"), "the recording holds marks that the timer did not launch"
        self._trace.clear()
        for buffer in flush.before + flush.during:
            self._receive([self._activity(record) for record in buffer if record.kind in self._enabled])

    def _activity(self, record: Record) -> SimpleNamespace:
        """A copy's record has no `name` at all, as in CUPTI."""
        return SimpleNamespace(
            kind=self.ActivityKind[record.kind],
            stream_id=record.stream,
            correlation_id=record.correlation_id,
            start=record.start,
            end=record.end,
            **({} if record.name is None else {"name": record.name}),
        )
