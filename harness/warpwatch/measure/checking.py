"""Checks one build of the loaded case, and traces its launch."""

from warpwatch.measure.rows import Rows
from warpwatch.measure.supervisor import Supervisor
from warpwatch.records import Result
from warpwatch.worker.protocol import CaseInfo, Trace


def check_and_trace(worker: Supervisor, rows: Rows, info: CaseInfo) -> list[Result]:
    """The rows of the build that was added last, the error's first. Raises if it is wrong."""
    checked = rows.checked(info, worker.call("check"))
    return [*checked, *rows.traced(info, Trace.from_fields(worker.call("trace")))]
