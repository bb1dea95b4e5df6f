"""Takes from the project's pytest options whatever would run the tests in another way than one by one, here."""

from collections.abc import Generator
from typing import Any

import pytest

# Our plugin would collect the suite's benchmarks, and pytest-randomly would give each process another seed.
BLOCKED_PLUGINS = ("warpwatch", "warpwatch.plugins.pytest", "randomly")
# They stay loaded until their options and hooks are known, since the project's settings may use those.
_REPLACED_PLUGINS = ("benchmark", "pytest_benchmark.plugin")
_OPTIONS = {
    "maxfail": 0,
    "usepdb": False,
    "trace": False,
    "stepwise": False,
    "stepwise_skip": False,
    "setuponly": False,
    "setupplan": False,
    "collectonly": False,
    "xmlpath": None,
    "log_file": "/dev/null",
    "tbstyle": "short",
    "color": "no",
    "capture": "tee-sys",  # what a test printed before a crash must reach the worker's log
    "cov_source": None,
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "forked": False,
}


class Options:
    """A plugin for pytest."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]
    ) -> Generator[None, Any, None]:
        vars(early_config.known_args_namespace).update(_OPTIONS)
        yield
        # A cell's image may lack the plugins that the project's developers have.
        _, unknown = parser.parse_known_and_unknown_args(args)
        args[:] = [word for word in args if word not in unknown]

    def apply(self, config: pytest.Config) -> None:
        """Comes after the options are parsed, and before any plugin is configured."""
        vars(config.option).update(_OPTIONS)
        for plugin in filter(None, map(config.pluginmanager.get_plugin, _REPLACED_PLUGINS)):
            config.pluginmanager.unregister(plugin)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """The supervisor keeps the time limit, and tells a hang from a failure."""
        return True


def timeout_of(item: pytest.Item) -> float | None:
    """The limit that the project sets for pytest-timeout, in seconds."""
    mark = item.get_closest_marker("timeout")
    limits = [*mark.args[:1], mark.kwargs.get("timeout")] if mark else []
    if item.config.pluginmanager.has_plugin("timeout"):
        limits += [item.config.getoption("timeout"), item.config.getini("timeout")]
    return next(filter(None, map(float, filter(None, limits))), None)
