"""Each build's own folders for what Triton, Inductor and PyTorch's extension loader compile.

Their keys leave out part of the source, such as a constant that a kernel reads from another module, or the body of a
custom operator. In one folder, a build could be given the other's code.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Caches:
    folder: Path

    @property
    def compiled(self) -> list[str]:
        return [str(self.folder / name) for name in ("triton", "inductor")]

    @property
    def variables(self) -> dict[str, str]:
        names = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR")
        return dict(zip(names, [*self.compiled, str(self.folder / "extensions")], strict=True))

    def unlock(self) -> None:
        """Removes the locks that a killed worker has left. PyTorch would wait for them for ever."""
        for lock in self.folder.glob("extensions/*/lock"):
            with suppress(OSError):
                lock.unlink()
