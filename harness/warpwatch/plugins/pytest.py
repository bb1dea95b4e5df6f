"""The pytest plugin. It loads in every project that has Warpwatch installed, so it imports nothing until it is used."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from warpwatch.worker.pytest_tests.marks import MARKS, needed_gpu, suits

if TYPE_CHECKING:
    from warpwatch.runtime.gpus import Gpu

_BACKENDS = {"nvidia": "cuda", "amd": "rocm"}
_IMPORTS_US = re.compile(rb"\b(from|import)\b[\w., \t]*\bwarpwatch\b")
_PROJECT_FILES = ("asv.conf.json", "asv.conf.jsonc")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpwatch")
    about = "Check Kernels and Ops in these cells. Repeatable. Default: those that need no image."
    group.addoption("--warpwatch-cell", action="append", metavar="GLOB", help=about)
    group.addoption("--warpwatch-seed", type=int, metavar="N", help="Seed of the inputs. Default: a fresh one.")
    group.addoption("--warpwatch-warm", action="store_true", help="device_benchmark times with a warm cache.")


def pytest_configure(config: pytest.Config) -> None:
    for marker in (*MARKS, "kernel: an accuracy test of one case of a Kernel or an Op, in one cell"):
        config.addinivalue_line("markers", marker)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".py" or (root := _project_above(file_path.parent)) is None:
        return None
    if not re.search(rb"^class \w+\(", file_path.read_bytes(), re.MULTILINE):
        return None
    from warpwatch.plugins.pytest_kernels import KernelFile, suite_of

    suite = suite_of(file_path, parent.config, root)
    return KernelFile.from_parent(parent, path=file_path, suite=suite) if suite else None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    """Keeps pytest from importing a suite's module that it is given by name, as that works only beside a build."""
    if module_path.name.startswith("test_") or (root := _project_above(module_path.parent)) is None:
        return None
    from warpwatch.plugins.pytest_kernels import UnimportedModule, suite_of

    suite = suite_of(module_path, parent.config, root)
    return UnimportedModule.from_parent(parent, path=module_path) if suite else None


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collects a suite as a plain folder and not as a package, whose __init__.py pytest would import."""
    if (root := _project_above(path)) is None:
        return None
    from warpwatch.plugins.pytest_kernels import suite_of

    return pytest.Dir.from_parent(parent, path=path) if suite_of(path, parent.config, root) else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if (needs := needed_gpu(item)) and not _gpus_for(item):
        pytest.skip(f"needs a GPU of {needs}")


@pytest.fixture
def device_benchmark(request: pytest.FixtureRequest, benchmark: Any) -> Iterator[Callable[..., Any]]:
    """Works as pytest-benchmark's `benchmark`, but with the time that the function's launches take on the GPU."""
    if not (gpus := _gpus_for(request.node)):
        pytest.skip("needs a GPU")
    from warpwatch.plugins.pytest_device import device_timing

    with device_timing(benchmark, gpus, cold=not request.config.getoption("warpwatch_warm")) as timed:
        yield timed


@cache
def _project_above(folder: Path) -> Path | None:
    """The folder of the project file, if this folder could be in a suite that has Kernels or Ops."""
    roots = (above for above in folder.parents if any((above / name).is_file() for name in _PROJECT_FILES))
    if not (folder / "__init__.py").is_file() or (root := next(roots, None)) is None:
        return None
    uses_us = any(_IMPORTS_US.search(path.read_bytes()) for path in folder.glob("*.py") if path.is_file())
    return root if uses_us else _project_above(folder.parent)


def _gpus_for(item: pytest.Item) -> list["Gpu"]:
    return [gpu for gpu in _gpus() if suits(item, _BACKENDS[gpu.vendor], gpu.arch)]


@cache
def _gpus() -> list["Gpu"]:
    from warpwatch.runtime.gpus import find_gpus

    return find_gpus()
