"""The user's own CUDA toolkit: where its nvcc is, and where that finds its headers and libraries."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from warpwatch.errors import UsageError

INSTALL_ADVICE = "the CUDA toolkit or the extra warpwatch[ptx]"
# A stand-in toolkit has this folder beside its bin, with a link to the real nvcc.
DRIVER_FOLDER = "real-nvcc"
_USUAL_FOLDERS = ("/usr/local/cuda/bin", "/opt/rocm/bin")
_HOME_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "ROCM_HOME", "ROCM_PATH")


def compiler_folders(path: str) -> list[str]:
    """Returns where a vendor's compiler is looked for, in order, given a PATH."""
    homes = [f"{os.environ[variable]}/bin" for variable in _HOME_VARIABLES if os.environ.get(variable)]
    return [*path.split(os.pathsep), *_USUAL_FOLDERS, *homes]


def wheel_folders(name: str) -> list[Path]:
    """Returns the folders of that name, such as include, that NVIDIA's wheels have installed for this Python."""
    return [found for folder in sys.path if folder for found in sorted(Path(folder).glob(f"nvidia/*/{name}"))]


def find_nvcc(name: str = "nvcc") -> str | None:
    folders = [*compiler_folders(os.environ.get("PATH", "")), *map(str, wheel_folders("bin"))]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if found and (link := Path(found).parent.parent / DRIVER_FOLDER / "nvcc").is_symlink():
        return str(link.readlink())
    return found


@dataclass(frozen=True)
class RealToolkit:
    bin: Path
    version: str
    target_folder: str  # such as targets/x86_64-linux, or "" in a wheel
    include: Path
    runtime_library: Path

    @classmethod
    def find(cls, name: str) -> "RealToolkit":
        nvcc = find_nvcc(name)
        if not nvcc:
            raise NoNvccError(f"no {name}. Install {INSTALL_ADVICE}, or name one with --nvcc=.")
        settings = dict(re.findall(r"(?m)^#\$ (\w+)=(.*)$", _ask(nvcc, "--dryrun", "-E", "-x", "cu", os.devnull)))
        if "_HERE_" not in settings:
            raise UsageError(f"{nvcc} is not NVIDIA's nvcc: it does not say where its toolkit is. Use --nvcc=.")
        here = Path(settings["_HERE_"]).resolve()
        words = shlex.split(f"{settings.get('INCLUDES', '')} {settings.get('LIBRARIES', '')}")
        folders = [Path(word[2:]) for word in words if word.startswith(("-I", "-L"))]
        folders += [here.parent / "lib", Path("/usr/include")]
        header, library = (_first(folders, name, nvcc) for name in ("cuda_runtime_api.h", "libcudart.so*"))
        return cls(here, _ask(nvcc, "--version"), settings.get("_TARGET_DIR_", ""), header.parent, library)


class NoNvccError(UsageError):
    """There is no nvcc to run."""


def _ask(nvcc: str, *arguments: str) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "NVCC_APPEND_FLAGS"}
    try:
        done = subprocess.run([nvcc, *arguments], capture_output=True, text=True, errors="replace", env=variables)
    except OSError as error:
        raise UsageError(f"cannot run {nvcc}: {error.strerror}. Name another with --nvcc=.") from error
    return done.stdout + done.stderr


def _first(folders: list[Path], pattern: str, nvcc: str) -> Path:
    for folder in folders:
        if found := sorted(folder.glob(pattern)):
            return folder.resolve() / found[0].name
    raise UsageError(f"the toolkit of {nvcc} has no {pattern}. Install its cudart package, with the headers.")
