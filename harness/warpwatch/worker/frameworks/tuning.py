"""Notes which configuration Triton's and Inductor's autotuners launch."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# By a kernel's source and its configurations: the index of the one that was chosen for each key.
_CHOSEN: dict[tuple[str, ...], dict[Any, int]] = {}


@contextmanager
def noting_choices(choices: dict[str, str]) -> Iterator[None]:
    """Fills `choices` with the configuration of each autotuned kernel that is launched, by the kernel's name."""
    with ExitStack() as stack:
        for module, name, around in (
            ("triton.runtime.autotuner", "Autotuner", _of_triton),
            ("torch._inductor.runtime.triton_heuristics", "CachingAutotuner", _of_inductor),
        ):
            if tuner := getattr(sys.modules.get(module), name, None):
                stack.callback(setattr, tuner, "run", tuner.run)
                tuner.run = around(tuner.run, choices)
        yield


def in_words(choices: dict[str, str]) -> str:
    return "; ".join(f"{kernel}({choice})" for kernel, choice in sorted(choices.items()))


def _of_triton(run: Callable[..., Any], choices: dict[str, str]) -> Callable[..., Any]:
    def noted(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        # Two builds with the same kernel get the same choice, or the tuner's own noise would be a regression.
        known = _CHOSEN.setdefault(identity, {}) if (identity := _identity(tuner)) else {}
        for key, index in known.items():
            tuner.cache.setdefault(key, tuner.configs[index])
        result = run(tuner, *arguments, **keywords)
        known.update({key: tuner.configs.index(one) for key, one in tuner.cache.items() if one in tuner.configs})
        if (config := getattr(tuner, "best_config", None)) is not None:
            choices[tuner.base_fn.__name__] = _settings(config)
        return result

    return noted


def _of_inductor(run: Callable[..., Any], choices: dict[str, str]) -> Callable[..., Any]:
    def noted(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        result = run(tuner, *arguments, **keywords)
        choices[tuner.fn.__name__] = _settings(tuner.launchers[0].config)
        return result

    return noted


def _identity(tuner: Any) -> tuple[str, ...]:
    """Empty where Python code prunes the configurations, since that code may be what differs."""
    kernel = tuner.fn
    while not hasattr(kernel, "cache_key") and hasattr(kernel, "fn"):
        kernel = kernel.fn
    if tuner.early_config_prune or tuner.perf_model or not hasattr(kernel, "cache_key"):
        return ()
    return (kernel.cache_key, repr(tuner.keys), *map(str, tuner.configs))


def _settings(config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    settings |= {"num_ctas": config.num_ctas} if config.num_ctas != 1 else {}
    settings |= {"maxnreg": config.maxnreg} if config.maxnreg else {}
    return ", ".join(f"{name}={value}" for name, value in settings.items())
