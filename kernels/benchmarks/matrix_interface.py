"""The constants and queries of the matrix operations' C interface (include/kernels/schedule.h and matmul.h)."""

from typing import Any

import numpy as np

from warpwatch import Case, Library, Workspace

TYPES = {"float32": 0, "float16": 1}
SCHEDULES = {"automatic": 0, "small_batch": 1, "large_batch": 2, "tensor_core": 3, "warpgroup": 4}
UNSUPPORTED = 2


def schedule_of(case: Case) -> int:
    return SCHEDULES[case.get("schedule", "automatic")]


def workspace_from(function: str, *arguments: Any) -> Workspace:
    """As large as a function of the library says, through its last parameter."""

    def size(lib: Library) -> int:
        answer = np.zeros(1, np.int64)
        getattr(lib, function)(*arguments, answer)
        return int(answer[0])

    return Workspace(size)
