"""Counts one call of a build's cases, and remembers each record in the cache for as long as the library is the same."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from warpwatch.analysis.explaining.hardware import hardware_of
from warpwatch.analysis.predicting import Prediction, UncountedError, predict
from warpwatch.binaries.fingerprint import digest
from warpwatch.binaries.model import UnreadableError
from warpwatch.builds.build import Build
from warpwatch.builds.cache import MARKER
from warpwatch.builds.identity import library_hash
from warpwatch.builds.inventory import read_checked, write_checked
from warpwatch.errors import CellUnavailableError, UsageError
from warpwatch.measure.digests import digest_of, digest_of_data, own_digest
from warpwatch.measure.findings import CertainFaultError
from warpwatch.measure.request import Request
from warpwatch.measure.supervisor import Supervisor
from warpwatch.project.config import Project, cache_folder
from warpwatch.worker.protocol import CaseError, CaseInfo

# Every count is of the same inputs, so that two commits differ only by their code.
SEED = 0
_AS_JSON = TypeAdapter(Prediction)
_RECORD, _PREDICTION = "record.json", "prediction.json"


class Counting(ExitStack):
    """It starts a worker of its own when it first needs one, so that no check meets a library that was counted."""

    def __init__(
        self,
        project: Project,
        build: Build,
        suite: Sequence[CaseInfo],
        request: Request,
        start: Callable[[], Supervisor],
    ) -> None:
        super().__init__()
        self._project, self._build, self._request, self._start = project, build, request, start
        self._libraries = frozenset(info.library for info in suite)

    def key(self, info: CaseInfo) -> str:
        """Two calls with the same key have the same counts."""
        assert self._build.binaries
        folder = self._build.products.parent
        code = (
            library_hash(folder, info.library, self._libraries) if info.library else self._build.binaries.content_hash
        )
        return digest([self._context, code, info.name, info.version])

    def prediction(self, info: CaseInfo) -> Prediction:
        """Raises CertainFaultError, or else UncountedError. It has `images` only for an explanation."""
        folder = cache_folder() / "counts" / self.key(info)
        if not self._request.explain and (kept := read_checked(folder / _PREDICTION)):
            _keep(folder, {})
            return _AS_JSON.validate_python(kept)
        if not (counted := read_checked(folder / _RECORD)):
            counted = self._count(info)
            _keep(folder, {_RECORD: counted})
        try:
            prediction = predict(counted["record"], self._build.cell.arch, warm=counted["warm"])
        except (ArithmeticError, LookupError, TypeError, ValueError, UnreadableError) as error:
            # The project's own code could write to the record, and the checks must not be lost to that.
            raise UncountedError(f"the model cannot read its counts: {error!r}") from None
        _keep(folder, {_PREDICTION: _AS_JSON.dump_python(replace(prediction, images={}), mode="json")})
        return prediction

    def _count(self, info: CaseInfo) -> dict[str, Any]:
        if self._request.is_out_of_time:
            raise UncountedError("the time limit had ended")
        try:
            # In a fork of its own, it is counted alike whichever cases came before it.
            self._worker.load(replace(info, isolated=True), SEED)
            self._worker.add_build(self._build)
            counted: dict[str, Any] = self._worker.call("count")
            self._worker.unload()
        except CertainFaultError:
            raise
        except CaseError as error:
            raise UncountedError(error.reason) from None
        except (CellUnavailableError, UsageError) as error:
            raise UncountedError(str(error)) from None
        return counted

    @cached_property
    def _worker(self) -> Supervisor:
        worker = self.enter_context(self._start())
        card = hardware_of(self._build.cell.arch)
        worker.settings = replace(worker.settings, counts=True, multiprocessors=card.multiprocessors, tests=())
        return worker

    @cached_property
    def _context(self) -> str:
        build, cell = self._build, self._build.cell
        toolchain = (cell.name, cell.arch, sorted(cell.env.items()), build.compiler, build.image)
        suite = (digest_of(self._project.suite), digest_of_data(self._project))
        return digest([toolchain, build.surroundings, suite, self._request.warm, own_digest()])


def _keep(folder: Path, files: Mapping[str, Mapping[str, Any]]) -> None:
    """Adds files to an entry of the cache, and marks it as used."""
    with suppress(OSError):  # it only saves time
        folder.mkdir(exist_ok=True)
        for name, document in files.items():
            write_checked(folder / name, document)
        write_checked(folder / MARKER, {"size": sum(path.stat().st_size for path in folder.iterdir())})
