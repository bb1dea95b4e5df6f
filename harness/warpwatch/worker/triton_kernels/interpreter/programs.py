"""Runs a launch's programs one at a time. One that waits for another steps aside, and keeps its place in a thread."""

import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from warpwatch.worker.emulation import ORDER_VARIABLE
from warpwatch.worker.triton_kernels.interpreter.builder import Builder
from warpwatch.worker.triton_kernels.interpreter.limits import KernelError, UnsupportedError
from warpwatch.worker.triton_kernels.size import Steps

_MOST_WAITING = 1024


class _AbandonedError(Exception):
    """Ends a waiting program once another has failed."""


class Programs:
    def __init__(self, builder: Builder, steps: Steps) -> None:
        self._builder, self._steps = builder, steps
        self._count = math.prod(builder.grid_dim)
        # As on a GPU, the first axis counts fastest.
        places = [place[::-1] for place in itertools.product(*map(range, builder.grid_dim[::-1]))]
        self._is_reversed = os.environ.get(ORDER_VARIABLE) == "reverse"
        self._pending = deque(places[::-1] if self._is_reversed else places)
        self._waiting: deque[threading.Event] = deque()
        self._ended = threading.Event()
        self._error: BaseException | None = None
        self._stalls = 0  # turns in a row at which every program has found nothing changed
        self._changes = -1
        self.failed: tuple[int, ...] = ()

    def run(self, program: Callable[[], object]) -> None:
        self._program = program
        self._serve()
        self._ended.wait()
        if self._error:
            raise self._error

    def wait(self) -> None:
        """A `while` loop calls this when it has come round with its variables and all memory as they were."""
        builder = self._builder
        self._stalls = self._stalls + 1 if builder.changes == self._changes and not self._pending else 0
        self._changes = builder.changes
        if self._stalls > 2 * (len(self._waiting) + 1):
            raise KernelError("a loop never ends, since no program changes what it waits for")
        if len(self._waiting) >= _MOST_WAITING:
            raise UnsupportedError(f"more than {_MOST_WAITING} programs that wait for each other")
        self._step_aside()

    def give_way(self) -> None:
        self._stalls = 0
        if (self._pending or self._waiting) and len(self._waiting) < _MOST_WAITING:
            self._step_aside()

    def _step_aside(self) -> None:
        builder = self._builder
        place, turn = builder.grid_idx, threading.Event()
        self._waiting.append(turn)
        threading.Thread(target=self._serve, daemon=True).start()
        turn.wait()
        if self._error:
            raise _AbandonedError
        builder.set_grid_idx(*place)

    def _serve(self) -> None:
        try:
            with np.errstate(all="ignore"):
                while self._pending:
                    self._builder.set_grid_idx(*self._pending.popleft())
                    self._program()
                    self._check_size()
        except _AbandonedError:
            return
        except BaseException as error:  # it is raised again in the thread that launched the kernel
            self._error, self.failed = error, self._builder.grid_idx
        for turn in [self._waiting.popleft()] if self._waiting and not self._error else [*self._waiting, self._ended]:
            turn.set()

    def _check_size(self) -> None:
        """Judges the programs to come by those that have run, so that a large launch is skipped at once."""
        started = self._count - len(self._pending)
        # In reverse the largest may come first, and a launch that was small enough forwards still is.
        self._steps.check(0 if self._is_reversed else self._steps.taken / started * len(self._pending))
