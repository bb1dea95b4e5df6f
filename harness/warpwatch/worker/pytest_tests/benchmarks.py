"""Stands in for pytest-benchmark's fixture, so that the harness says when a test's function is timed, and how often."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from warpwatch.worker.protocol import HOST_CLOCK, Samples
from warpwatch.worker.pytest_tests.waiting import gpu_waiter
from warpwatch.worker.timers.stopwatch import HostStopwatch, Operands, Side

if TYPE_CHECKING:
    from warpwatch.worker.cases import Context

_SHORTEST_SECONDS = 2.5e-4  # that is read from the host's clock; a quicker function is called several times


class Stats(dict[str, Any]):
    """The figures that a test may read afterwards, as `stats["mean"]` or as `stats.stats.mean`."""

    def __init__(self, data: Sequence[float]) -> None:
        mean, spread = statistics.fmean(data), statistics.stdev(data) if data[1:] else 0.0
        super().__init__(min=min(data), max=max(data), mean=mean, median=statistics.median(data), stddev=spread)
        self.update(data=list(data), rounds=len(data), total=sum(data), ops=1 / mean if mean else 0.0)
        vars(self).update(self, stats=self)


class Benchmark:
    """One run of one test. With no `rounds` it only checks, and calls the function no more often than it must."""

    def __init__(self, context: "Context", rounds: int) -> None:
        self._context, self._rounds = context, rounds
        self.disabled = context.settings.mode in ("emulated", "compiled")
        self.enabled = not self.disabled
        self.extra_info: dict[str, Any] = {}
        self.group: str | None = None
        self.stats: Stats | None = None
        self.samples: Samples | None = None

    def start(self, item: pytest.Item) -> None:
        """Comes with each set-up of the test, which a plugin may repeat."""
        self.samples = self.stats = None
        callspec: Any = getattr(item, "callspec", None)
        self.name, self.fullname = item.name, item.nodeid
        self.param, self.params = callspec and callspec.id, callspec and callspec.params

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._use()
        call = self._waiting(partial(function, *args, **kwargs))
        if not self._rounds:
            result, seconds = _timed(call, 1)
            self.stats = Stats([seconds])
            return result
        call()  # it may compile what it launches
        calls = 1
        while calls * _timed(call, calls)[1] < _SHORTEST_SECONDS:
            calls *= 2
        batches = HostStopwatch([partial(_timed, call, calls)], Operands()).sample(self._rounds)
        self._keep(replace(batches, values=[[[seconds / calls for seconds in each] for each in batches.values[0]]]))
        return call()

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Calls the target just as often as the test says."""
        self._use()
        if self.disabled:
            rounds, warmup_rounds, iterations = 1, 0, 1
        if min(rounds, iterations) < 1 or (setup and iterations > 1):
            raise ValueError("pedantic needs at least one round and one iteration, and with `setup` only one iteration")
        times = []
        for _ in range(warmup_rounds + rounds):
            given, named = (setup and setup()) or (args, kwargs or {})
            self._waiting(lambda: None)()
            result, seconds = _timed(self._waiting(partial(target, *given, **named)), iterations)
            times.append(seconds)
            if teardown:
                teardown(*given, **named)
        self._keep(Samples(values=[[times[warmup_rounds:]]], timer=HOST_CLOCK, by_host_clock=True))
        return result

    def weave(self, *_: object, **__: object) -> None:
        pytest.skip("benchmark.weave is not supported: call benchmark(function) instead")

    patch = weave

    def on_device(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Takes the time of the function's launches on the GPU, as a Kernel's is taken."""
        self._use()
        launch = partial(function, *args, **kwargs)
        if self._rounds:
            stopwatch = self._context.device.stopwatch([launch], Operands(), cold=not self._context.settings.warm)
            self._keep(stopwatch.sample(self._rounds))
        result, seconds = _timed(self._waiting(launch), 1)
        self.stats = self.stats or Stats([seconds])
        return result

    def prepare_device(self) -> None:
        """Puts the whole test on the stream that is timed, since gradients follow the stream of the forward pass."""
        if self._context.settings.mode == "device":
            self._context.device.synchronize()

    def _use(self) -> None:
        if self.stats is not None:
            raise RuntimeError("a test has one time, so it can use its benchmark fixture only once")

    def _keep(self, samples: Samples) -> None:
        self.samples, self.stats = samples, Stats(samples.as_one_round().values[0][0])

    def _waiting(self, call: Side) -> Side:
        """Makes a call wait for the GPU, or the host's clock would time only the queueing of its work."""
        if (wait := gpu_waiter(self._context.settings)) is None:
            return call

        def call_and_wait() -> Any:
            result = call()
            wait()
            return result

        return call_and_wait


def _timed(call: Side, times: int) -> tuple[Any, float]:
    """Returns the last result, and the seconds of one call."""
    start = time.perf_counter()
    for _ in range(times):
        result = call()
    return result, (time.perf_counter() - start) / times
