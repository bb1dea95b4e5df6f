"""NVIDIA's closed libraries. A program links with functions of their names, and a call says that it is lacking."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from warpwatch.emulator.cache import cache_folder, digest_of, kept
from warpwatch.emulator.host_compiler import HostCompiler
from warpwatch.emulator.runtime_object import compile_unit


@dataclass(frozen=True)
class Library:
    title: str
    files: tuple[str, ...]  # as after -l
    headers: str
    functions: str
    # Programs make a handle at their start, and many never use it. So these two kinds of function succeed.
    creators: str = ""
    harmless: str = ""


_NPP_PARTS = ("c", "s", "ial", "icc", "idei", "if", "ig", "im", "ist", "isu", "itc")
_SETTINGS = "Destroy|Set(Stream|MathMode|PointerMode|AtomicsMode|Workspace)"
LIBRARIES = (
    Library("cuBLAS", ("cublas", "cublasLt"), "cublas*.h", r"cublas[A-Z]\w+",
            r"cublas(Lt)?Create(_v2)?", rf"cublas(Lt)?({_SETTINGS})(_v2)?"),
    Library("cuFFT", ("cufft",), "cufft*.h", r"cufft[A-Z]\w+", "cufftCreate", rf"cufft({_SETTINGS}|SetAutoAllocation)"),
    Library("cuRAND", ("curand",), "curand.h", r"curand[A-Z]\w+",
            "curandCreateGenerator(Host)?", r"curand(DestroyGenerator|Set\w+)"),
    Library("cuSPARSE", ("cusparse",), "cusparse*.h", r"cusparse[A-Z]\w+",
            "cusparseCreate(MatDescr)?", rf"cusparse({_SETTINGS}|DestroyMatDescr|SetMat\w+)"),
    Library("cuSOLVER", ("cusolver",), "cusolver*.h", r"cusolver[A-Z]\w+",
            "cusolver(Dn|Sp)Create", rf"cusolver(Dn|Sp)({_SETTINGS})"),
    Library("cuDNN", ("cudnn",), "cudnn*.h", r"cudnn[A-Z]\w+", "cudnnCreate", rf"cudnn({_SETTINGS})"),
    Library("NCCL", ("nccl",), "nccl.h", r"nccl[A-Z]\w+"),
    Library("NPP", tuple(f"npp{part}" for part in _NPP_PARTS), "npp*.h", r"npp[is]?[A-Z]\w+"),
    Library("NVRTC", ("nvrtc",), "nvrtc.h", r"nvrtc[A-Z]\w+"),
    Library("nvJitLink", ("nvJitLink",), "nvJitLink.h", r"(?:__)?nvJitLink[A-Z]\w+"),
    Library("nvJPEG", ("nvjpeg",), "nvjpeg.h", r"nvjpeg[A-Z]\w+"),
    Library("NVML", ("nvidia-ml",), "nvml.h", r"nvml[A-Z]\w+"),
)  # fmt: skip
# The stand-in itself has the functions of these.
RUNTIME_FILES = ("cudart", "cuda")
FILES = (*RUNTIME_FILES, *(file for library in LIBRARIES for file in library.files))
_LACKS = 'extern "C" [[noreturn]] void __cudaWarpwatchLacks(const char* library, const char* function);\n'


def library_named(file: str) -> str | None:
    """Returns "cublas" for libcublas.so.13 or libcublas_static.a, and None for a library that is not stood in for."""
    match = re.fullmatch(r"lib([\w-]+?)(_static\w*)?\.(a|so[.\d]*)", file)
    return match[1] if match and match[1] in FILES else None


def functions_in(headers: Iterable[Path], pattern: str) -> list[str]:
    """Returns the names that the headers declare, or that their macros turn a call into. A few more do no harm."""
    text = "".join(path.read_text("latin-1") for path in headers)
    names = re.findall(rf"\b({pattern})\s*\(", text) + re.findall(rf"(?m)^\s*#\s*define\s+\w+\s.*?\b({pattern})", text)
    return sorted(set(names))


def lacking_functions(title: str, names: Iterable[str]) -> str:
    """Returns the source of functions that name themselves as lacking. They are weak, so a real one takes over."""
    line = 'extern "C" __attribute__((weak)) void {0}() {{ __cudaWarpwatchLacks("{1}", "{0}"); }}\n'
    return _LACKS + "".join(line.format(name, title) for name in names)


def object_for(file: str, folders: Iterable[Path], compiler: HostCompiler) -> Path | None:
    """Returns the object that takes a library's place, or None if the folders have none of its headers."""
    library = next((one for one in LIBRARIES if file in one.files), None)
    headers = {path.resolve() for folder in folders for path in folder.glob(library.headers)} if library else set()
    if not library or not headers:
        return None
    facts = (compiler, sorted((str(path), path.stat().st_mtime_ns) for path in headers))
    cached = cache_folder() / f"{library.title}-{digest_of(facts, [Path(__file__)])}.o"
    # Hidden, so that no call reaches the real library that PyTorch may have loaded.
    flags = ["-O0", "-w", "-fPIC", "-fvisibility=hidden"]
    return kept(cached, lambda part: compile_unit(compiler, flags, _source(library, headers), part))


def _source(library: Library, headers: Iterable[Path]) -> str:
    names = functions_in(headers, library.functions)
    # A cuFFT handle is an int, and the others are pointers.
    handle = "int" if library.title == "cuFFT" else "long"
    bodies = {name: "() { return 0; }" for name in names if re.fullmatch(library.harmless, name)}
    bodies |= {
        name: f"({handle}* made) {{ *made = 1; return 0; }}" for name in names if re.fullmatch(library.creators, name)
    }
    succeeding = "".join(f'extern "C" __attribute__((weak)) int {name}{body}\n' for name, body in bodies.items())
    return succeeding + lacking_functions(library.title, (name for name in names if name not in bodies))
