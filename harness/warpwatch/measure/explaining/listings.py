"""Disassembles the kernels of one build, each once."""

import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from warpwatch.analysis.kernel_changes import short_name
from warpwatch.binaries import KernelCode
from warpwatch.binaries.disassembly import Disassembler, KernelImage, Listing, disassembler_for, kernel_images
from warpwatch.builds.build import Build
from warpwatch.errors import CellUnavailableError
from warpwatch.measure.kernel_runs import compiled_for
from warpwatch.project.config import cache_folder
from warpwatch.records import KernelRun
from warpwatch.runtime.commands import NOT_FOUND, Command, Runtime
from warpwatch.runtime.local import LocalRuntime
from warpwatch.selection import plain_arch
from warpwatch.text import some_of

_SECONDS = 60
_NAMES_LISTED = 3
# A listing is far longer than the output that a runtime keeps.
_SCRIPT = """
PATH="${1:+$1:}$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:${ROCM_PATH:-/opt/rocm}/llvm/bin"
shift
exec "$@" image >listing
"""
_IN_WHEELS = ("nvidia/cu*/bin", "triton/backends/nvidia/bin")
# The listings by kernel, and why any is missing.
Found = tuple[dict[str, Listing], list[str]]


class Listings:
    def __init__(self, build: Build, runtime: Runtime) -> None:
        self._build, self._runtime = build, runtime
        self._codes = build.binaries.kernels if build.binaries else ()
        self._known: dict[str, Listing | str] = {}  # by the code's hash: its listing, or why it has none

    def of(self, runs: Sequence[KernelRun]) -> Found:
        """The machine code of the kernels that a case launched."""
        fitting = {run.kernel: self._fitting(run) for run in runs if run.grid}
        listings, notes = self._read({name: images[0] for name, images in fitting.items() if len(images) == 1})
        if absent := [short_name(name) for name, images in fitting.items() if not images]:
            notes.append(f"The build's files do not hold the machine code of {some_of(absent, _NAMES_LISTED)}.")
        if several := [short_name(name) for name, images in fitting.items() if images[1:]]:
            names = some_of(several, _NAMES_LISTED)
            notes.append(f"Several kernels of one name fit the launch, so no machine code is shown for {names}.")
        return listings, notes

    def of_compiled(self, codes: Sequence[KernelCode]) -> Found:
        """The machine code of some of the binary's kernels."""
        images = {one.code.code_hash: one for one in self._images} if codes else {}
        listings, notes = self._read({code.name: images[code.code_hash] for code in codes if code.code_hash in images})
        if any(code.code_hash not in images for code in codes):
            notes.append("The machine code of a kernel that is compiled at run time has not been kept.")
        return listings, notes

    def of_images(self, wanted: Mapping[str, KernelImage]) -> Found:
        """The machine code of kernels that are in none of the build's files."""
        return self._read(wanted)

    @cached_property
    def _images(self) -> list[KernelImage]:
        build = self._build
        folder, names = build.products.parent, build.binaries.device_hashes if build.binaries else ()
        # A file outside the products is named by a dot and its path.
        files = [build.products / name if (build.products / name).exists() else folder / name[1:] for name in names]
        compiled_later = (path for path in (folder / "caches").rglob("*") if path.suffix in (".cubin", ".hsaco", ".so"))
        return list(kernel_images([*files, *compiled_later]))

    def _fitting(self, run: KernelRun) -> list[KernelImage]:
        """The different kernels that may be the one that ran."""
        images = [one for one in self._images if one.code.name == run.kernel]
        own = {code.code_hash for code in self._codes if code.name.endswith(compiled_for(run.benchmark, run.case))}
        for fits in (
            lambda one: one.code.code_hash in (run.code_hash, *own),
            lambda one: plain_arch(one.code.arch) == plain_arch(self._build.cell.arch),
            lambda one: one.code.metrics["registers"] == run.registers,
            lambda one: one.allows(run.block),
        ):
            images = (list(filter(fits, images)) or images) if images[1:] else images
        return list({one.code.code_hash: one for one in images}.values())

    def _read(self, wanted: Mapping[str, KernelImage]) -> Found:
        by_image = defaultdict(list)
        for one in (one for one in wanted.values() if one.code.code_hash not in self._known):
            by_image[one.image].append(one)
        for image, kernels in by_image.items():
            found, why = self._disassembled(image, [one.symbol for one in kernels])
            self._known |= {one.code.code_hash: found.get(one.symbol) or why for one in kernels}
        known = {name: self._known[one.code.code_hash] for name, one in wanted.items()}
        listings = {name: listing for name, listing in known.items() if not isinstance(listing, str)}
        return listings, [why for why in known.values() if isinstance(why, str)]

    def _disassembled(self, image: bytes, symbols: Sequence[str]) -> tuple[dict[str, Listing], str]:
        """Tries each copy of the tool, since an older one may not know the architecture."""
        tool = disassembler_for(image)
        why = f"The machine code needs {tool.name}. {tool.how_to_install}"
        with tempfile.TemporaryDirectory(dir=cache_folder() / "scratch") as name:
            (folder := Path(name)).joinpath("image").write_bytes(image)
            for runtime, place in self._places(tool):
                argv = ["/bin/sh", "-c", _SCRIPT, "sh", place, tool.name, *tool.options(image, symbols)]
                try:
                    done = runtime.run(Command(argv, folder, writable=[folder]), _SECONDS)
                except CellUnavailableError:
                    continue
                if not done.exit_code and (found := tool.read((folder / "listing").read_text(errors="replace"))):
                    return found, f"{tool.name} printed no machine code for a kernel."
                if done.exit_code != NOT_FOUND:
                    why = f"{tool.name} could not read the machine code: {done.cause or 'it printed none'}"
        return {}, why

    def _places(self, tool: Disassembler) -> Iterator[tuple[Runtime, str]]:
        """Where to run the tool, with a folder that may hold it. The compiler's own comes first."""
        compiler = Path(self._build.cell.compiler)
        yield self._runtime, str(compiler.parent) if compiler.is_absolute() else ""
        local = LocalRuntime() if self._runtime.image else self._runtime
        packages = [Path(entry) for entry in sys.path if entry.endswith("-packages")]
        folders = [found for entry in packages for pattern in _IN_WHEELS for found in entry.glob(pattern)]
        folders += sorted(Path("/usr/lib").glob("llvm-*/bin"), reverse=True)
        places = [*map(str, folders), *(os.get_exec_path() if self._runtime.image else ())]
        yield from ((local, place) for place in places if shutil.which(tool.name, path=place))
