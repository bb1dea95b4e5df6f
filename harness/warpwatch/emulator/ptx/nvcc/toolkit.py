"""A folder in the cache that build systems take for a CUDA toolkit: its nvcc is our wrapper, its libraries ours."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from warpwatch.emulator.cache import cache_folder, digest_of, kept
from warpwatch.emulator.ptx.nvcc import libraries
from warpwatch.emulator.ptx.nvcc.real_toolkit import DRIVER_FOLDER, wheel_folders
from warpwatch.emulator.ptx.nvcc.stand_in import SONAME, StandIn, module_command

# What else a toolkit's lib folder has that runs with no GPU. That folder may be the system's own.
_KEPT_LIBRARIES = re.compile(r"lib(cudadevrt|culibos|nvToolsExt|nvtx3interop|cupti|nvvm|cufilt)\..*|cmake")


@dataclass(frozen=True)
class Toolkit:
    folder: Path
    stand_in: StandIn
    arch: str  # as it was asked for, such as sm_90a

    @classmethod
    def of(cls, stand_in: StandIn, arch: str) -> "Toolkit":
        toolkit = cls(cache_folder() / f"toolkit-{arch}-{digest_of(stand_in.digest)[:16]}", stand_in, arch)
        kept(toolkit.driver.with_name("nvcc.profile"), toolkit._lay_out)
        return toolkit

    @property
    def driver(self) -> Path:
        """The real nvcc, under a name by which it reads our nvcc.profile."""
        return self.folder / DRIVER_FOLDER / "nvcc"

    @property
    def header_folders(self) -> list[Path]:
        """Where the headers of NVIDIA's libraries are found with no -I, or are installed by their wheels."""
        named = [Path(folder) for folder in os.environ.get("CPATH", "").split(os.pathsep) if folder]
        system = [Path("/usr/include"), *Path("/usr/include").glob("*-linux-gnu")]
        return [self.stand_in.toolkit.include, *named, *wheel_folders("include"), *system]

    def library(self) -> Path:
        """Returns the stand-in. It has a folder to itself, which can then stand in LD_LIBRARY_PATH."""
        return kept(self.folder / "stand-in" / SONAME, self.stand_in.link)

    def write_link_scripts(self) -> None:
        """Makes -lcudart, -lcublas and their kin mean ours, also in a link that the host's compiler makes."""
        stand_in, folders = self.library(), self.header_folders
        for file in reversed(libraries.FILES):  # libcudart.so comes last, and so shows that all are there.
            inputs = filter(None, [libraries.object_for(file, folders, self.stand_in.compiler), stand_in])
            script = "INPUT({})\n".format(" ".join(f'"{path}"' for path in inputs))
            for name in (f"lib{file}.so", f"lib{file}_static.a"):
                _write(self.folder / "lib64" / name, script)

    def variables(self) -> dict[str, str]:
        """Returns the variables that lead Make, CMake and the loader here. Those that end in PATH go before the old."""
        nvcc, root = str(self.folder / "bin" / "nvcc"), str(self.folder)
        homes = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), root)
        lists = {"PATH": f"{root}/bin", "LIBRARY_PATH": f"{root}/lib64", "LD_LIBRARY_PATH": str(self.library().parent)}
        joined = {name: os.pathsep.join(filter(None, [own, os.environ.get(name)])) for name, own in lists.items()}
        return {"NVCC": nvcc, "CUDACXX": nvcc, **homes, **joined}

    def _lay_out(self, profile: Path) -> None:
        real = self.stand_in.toolkit
        links = {"include": real.include, "nvvm": real.bin.parent / "nvvm", "lib": Path("lib64"), "lib64/stubs": Path()}
        links |= {f"{DRIVER_FOLDER}/{path.name}": path for path in real.bin.iterdir() if path.name != "nvcc.profile"}
        tools = (path for path in real.bin.iterdir() if re.match("cu|nv(?!cc)|ptxas|fatbinary|bin2c|crt", path.name))
        links |= {f"bin/{path.name}": path for path in tools}
        others = (path for path in real.runtime_library.parent.iterdir() if _KEPT_LIBRARIES.fullmatch(path.name))
        links |= {f"lib64/{path.name}": path for path in others}
        for name, target in links.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).unlink(missing_ok=True)
            (self.folder / name).symlink_to(target)
        own = ["--ptx", f"--arch={self.arch}", f"--nvcc={real.bin / 'nvcc'}", self.stand_in.compiler_flag]
        command = shlex.join([*module_command("warpwatch.emulator"), *own, f"--toolkit={self.folder}"])
        _write(self.folder / "bin" / "nvcc", f'#!/bin/sh\nexec {command} "$@"\n', 0o755)
        # CMake takes the toolkit's place from the TOP and the LIBRARIES that nvcc prints.
        text = (real.bin / "nvcc.profile").read_text().replace("$(_HERE_)", str(real.bin))
        text = re.sub(r"\bTOP\b", "REAL_TOP", text.replace("$(_TARGET_DIR_)", real.target_folder))
        text = re.sub(r"(?m)^LIBRARIES\b.*", "", text)
        profile.write_text(f'TOP = {self.folder}\n{text}\nLIBRARIES = $(_SPACE_) "-L{self.folder}/lib64"\n')


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    if not path.is_file() or path.read_bytes() != os.fsencode(text):
        staging = path.with_name(f"{path.name}.{os.getpid()}")
        staging.write_bytes(os.fsencode(text))
        staging.chmod(mode)
        staging.replace(path)
