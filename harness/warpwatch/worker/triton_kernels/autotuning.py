"""Autotuning with no GPU. Nothing can be timed, so it chooses the first configuration that works."""

import math
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from warpwatch.worker.triton_kernels import compiling
from warpwatch.worker.triton_kernels.no_gpu import blame_kernel, kernel_fault

# Those for which Triton passes over a configuration on a GPU.
_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)


def install(*, every_configuration: bool) -> None:
    """With `every_configuration` each one is compiled, since a GPU might choose any."""
    choose_and_launch = Autotuner.run

    def try_out(tuner: Any, *arguments: Any, config: Any, **keywords: Any) -> list[float]:
        if tuner.has_one_that_works and not every_configuration:
            return [math.inf]
        keywords |= config.all_kwargs()
        if config.pre_hook:
            config.pre_hook({**tuner.nargs, **keywords})
        try:
            with compiling.configuration(config.all_kwargs()):
                tuner.fn.run(*arguments, **{**keywords, "warmup": not every_configuration})
        except _UNFIT:
            return [math.inf]
        tuner.has_one_that_works = True
        return [0.0]

    def run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        tuner.has_one_that_works = tuner.cache_results = False  # a GPU must never read these choices from the disk
        if every_configuration:
            tuner.cache.clear()  # each case lists its kernels, whichever ran before it
        try:
            return choose_and_launch(tuner, *arguments, **keywords)
        except _UNFIT as error:
            if len(tuner.configs) > 1 and not tuner.has_one_that_works:
                blame_kernel(error, f"{kernel_fault(error)}. No other configuration will do either")
            raise

    Autotuner._bench, Autotuner.run = try_out, run
