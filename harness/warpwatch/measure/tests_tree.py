"""Lays out the tree in which a worker runs the project's tests: a commit's source, with the working tree's tests.

The working tree's package is not in it, so no path that pytest or a test works out can lead there.
"""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from warpwatch.builds.build import Build
from warpwatch.builds.steps import Place
from warpwatch.errors import explaining
from warpwatch.project.tests import Tests
from warpwatch.worker.protocol import CaseError
from warpwatch.worker.pytest_tests.layout import Layout
from warpwatch.worker.pytest_tests.listing import Listing

_Cases = TypeVar("_Cases")
# pytest looks for its settings in every folder above the tests, and this is the last form that it tries in each.
_LAST_SETTINGS, _LAST_SECTION = "setup.cfg", b"[tool:pytest]"


def lay_out_tests(tests: Tests, build: Build, scratch: Path) -> tuple[str, ...]:
    """Returns the tests' files, folders and ids in the new tree."""
    if not tests.ids:
        return ()
    layout = Layout(scratch.resolve() / "tree", tests.tree, tuple(map(str, tests.folders)))
    with explaining(f"Cannot copy the tests to {layout.root}", "Make room, or set WARPWATCH_CACHE to another folder."):
        for folder in (layout.root / path for path in tests.named if (tests.tree / path).is_dir()):
            folder.mkdir(parents=True, exist_ok=True)
        for file in tests.files():
            _copy(tests, file, layout.root)
        _link_source(tests, Place.inside(build.products.parent).source, layout.root, Path())
        settings = layout.root / _LAST_SETTINGS
        if _LAST_SECTION not in (text := settings.read_bytes() if settings.is_file() else b""):
            settings.unlink(missing_ok=True)
            settings.write_bytes(b"%b\n%b\n" % (text, _LAST_SECTION))
        layout.save()
    return tuple(f"{layout.root}/{test}".removesuffix("/.") for test in tests.ids)


def list_with_tests(tests: Sequence[str], ask: Callable[[], _Cases], stop_worker: Callable[[], None]) -> _Cases:
    """Asks a worker for its cases, so that importing a test harms no other case.

    A test's file may kill the worker, or change settings of a framework under which benchmarks would then be timed.
    """
    if not tests:
        return ask()
    listing = Listing(Layout.around(tests[0]))
    while True:
        try:
            cases = ask()
        except CaseError as error:
            if not listing.blame_file(error):
                raise
            continue
        if not listing.accept():
            return cases
        stop_worker()


def _copy(tests: Tests, file: Path, root: Path) -> None:
    source, target = tests.tree / file, root / file
    target.parent.mkdir(parents=True, exist_ok=True)
    if not source.is_symlink():
        if source.is_file():
            shutil.copy(source, target)
        return
    with suppress(RuntimeError):  # a link that leads in a circle
        end = source.resolve()
        target.symlink_to(root / end.relative_to(tests.tree) if end.is_relative_to(tests.tree) else end)


def _link_source(tests: Tests, source: Path, root: Path, folder: Path) -> None:
    """Links all of the commit's that is not a test. Only a folder that may hold tests is entered."""
    (root / folder).mkdir(parents=True, exist_ok=True)
    for path in (folder / found.name for found in (source / folder).glob("*")):
        if path in tests.folders or ((root / path).exists() and not (root / path).is_dir()):
            continue
        if (source / path).is_dir() and not (source / path).is_symlink() and tests.may_own_inside(path):
            _link_source(tests, source, root, path)
        elif not tests.owns(path) and not (root / path).exists():
            (root / path).symlink_to(source / path)
