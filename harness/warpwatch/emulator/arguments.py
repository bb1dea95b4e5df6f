"""Reads an nvcc, hipcc or c++ command line, and keeps what the host's compiler understands."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from warpwatch.emulator.architectures import ARCHITECTURES, Architecture
from warpwatch.emulator.host_compiler import compiler_words
from warpwatch.errors import UsageError, suggestion

_OWN_FLAGS = ("--arch=", "--host-compiler=", "--hip-version=")
_LANGUAGE_OF_SUFFIX = {".cu": "gpu", ".hip": "gpu", ".c": "c"} | dict.fromkeys((".cpp", ".cc", ".cxx", ".C"), "c++")
_LANGUAGE_OF_NAME = {"cu": "gpu", "cuda": "gpu", "hip": "gpu", "c++": "c++", "c": "c", "none": None}
_NVCC_LONG_NAMES = {
    "--output-file": "-o", "--compile": "-c", "--device-c": "-c", "-dc": "-c", "--preprocess": "-E",
    "--shared": "-shared", "--include-path": "-I", "--define-macro": "-D", "--undefine-macro": "-U",
    "--library": "-l", "--library-path": "-L", "--pre-include": "-include", "--system-include": "-isystem",
    "--std": "-std", "--x": "-x", "--compiler-options": "-Xcompiler", "--linker-options": "-Xlinker",
    "--debug": "-g", "--optimize": "-O", "--options-file": "-optf", "--device-link": "-dlink", "-V": "--version",
}  # fmt: skip
_JOINED_TO_VALUE = {"-I": "-I", "-D": "-D", "-U": "-U", "-L": "-L", "-l": "-l", "-std": "-std="}
_PREPROCESSOR_WITH_VALUE = {"-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-MF", "-MT", "-MQ"}
_VENDOR_WITH_VALUE = re.compile(
    r"-arch|-code|-gencode|--generate-code|--gpu-(architecture|code)|-ccbin|--compiler-bindir|-X(ptxas|cudafe|nvlink"
    r"|fatbin|clang|arch_device|offload-linker)|--(ptxas|nvlink)-options|--?maxrregcount|-rdc|--relocatable-device-code"
    r"|--?cudart|--?default-stream|--?diag-(suppress|warn|error)|--threads|-t|-mllvm|--?(fmad|ftz|prec-div|prec-sqrt)"
    r"|--Werror|--?keep-dir|--?split-compile|--offload-arch|--amdgpu-target"
)
_VENDOR_SWITCH = re.compile(
    r"--?(lineinfo|generate-line-info|use_fast_math|expt-.*|extended-lambda|forward-unknown-.*|res-usage|resource-usage"
    r"|keep|save-temps|restrict|allow-unsupported-compiler|extra-device-vectorization|Wno-deprecated-gpu-targets"
    r"|src-in-ptx|compress-mode=.*|static-global-template-stub=.*|dlto|device-debug)|-G|-m64|-ffast-math|-flto.*"
    r"|--(no-)?(rocm|hip|cuda|offload|gpu)-.*|-f(no-)?(gpu|hip|cuda|offload)-.*|-m(no-)?(unsafe-fp-atomics|cumode"
    r"|wavefrontsize64|code-object-version=.*|xnack|sramecc)|-Rpass.*|-l(cudart(_static)?|cudadevrt|cuda|amdhip64)"
    r"|-l(cublas|hipblas)|-f(no-)?(color-diagnostics|slp-vectorize|vectorize)|-ferror-limit=.*"
)
_DEVICE_CODE_OUTPUT = re.compile(r"--?(ptx|cubin|fatbin|genco|cuda-device-only|offload-device-only)")


@dataclass(frozen=True)
class Source:
    path: str
    language: str  # "gpu" for CUDA or HIP, "c++" or "c"


@dataclass
class Command:
    architecture: Architecture
    host_compiler: list[str]
    last_step: str = "link"  # or the flag that ends the work sooner, such as -E, -c or --version
    output: str | None = None
    preprocessor_flags: list[str] = field(default_factory=list)
    compiler_flags: list[str] = field(default_factory=list)
    link_line: list[str | Source] = field(default_factory=list)  # in the user's order, which matters to the linker

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.link_line if isinstance(item, Source)]


def parse(arguments: list[str]) -> Command:
    own = dict(word.split("=", 1) for word in arguments if word.startswith(_OWN_FLAGS))
    compiler, architecture = own.get("--host-compiler", "c++"), _architecture(own.get("--arch"))
    if "--hip-version" in own:
        architecture = replace(architecture, hip=_hip_release(own["--hip-version"]))
    if architecture.is_amd and architecture.warp_size == 32 and "-mwavefrontsize64" in arguments:
        raise UsageError(
            f"the emulator lacks waves of 64 lanes on {architecture.name} (-mwavefrontsize64). "
            "Check that width in a gfx90a cell."
        )
    command = Command(architecture, compiler_words(compiler))
    words = _host_words(iter(word for word in arguments if word.split("=")[0] not in own))
    language = None
    for word in words:
        if word in ("--version", "--help"):
            return Command(command.architecture, command.host_compiler, last_step=word)
        if word.startswith("-x"):
            language = _language(word[2:] or _value(word, words))
        elif word.startswith("-o"):
            command.output = word[2:] or _value(word, words)
        elif word in ("-E", "-M", "-MM", "-S", "-c", "-dlink", "-fsyntax-only"):
            command.last_step = word if command.last_step in ("link", "-c") else command.last_step
        elif word in _PREPROCESSOR_WITH_VALUE:
            command.preprocessor_flags += [word, _value(word, words)]
        elif word.startswith(("-I", "-D", "-U", "-M", "-isystem", "-Wp,")) or word in ("-P", "-dM"):
            command.preprocessor_flags.append(word)
        elif word.startswith(("-l", "-L", "-Wl,", "-static", "-fuse-ld")) or word in ("-shared", "-rdynamic", "-s"):
            command.link_line.append(word)
        elif word.startswith("-"):
            command.compiler_flags.append("-O3" if word == "-Ofast" else word)  # Fast math would lose the poison.
        else:
            command.link_line.append(_input(word, language, command.architecture))
    if "--arch" not in own:
        raise UsageError(f"no architecture. Pass --arch= with one of {', '.join(ARCHITECTURES)}.")
    return command


def _architecture(name: str | None) -> Architecture:
    """Returns the named architecture. With no name it returns any, since only --version and --help then succeed."""
    if name is None:
        return ARCHITECTURES["sm_80"]
    plain = re.sub(r"(?<=^sm_\d\d)a$|(?<=^sm_\d\d\d)[af]$|:.*", "", name)
    if plain not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise UsageError(f"unknown architecture {name!r}.{suggestion(name, ARCHITECTURES)} It imitates {known}.")
    return ARCHITECTURES[plain]


def _hip_release(version: str) -> tuple[int, int]:
    """Reads a version as Clang's flag of the same name does: 6, 6.2 or 6.2.41134."""
    numbers = re.fullmatch(r"([0-9]{1,2})(?:\.([0-9]{1,2})(?:\..*)?)?", version)
    if not numbers:
        raise UsageError(f"--hip-version={version} is no release of HIP. Write it like --hip-version=6.2.")
    return int(numbers[1]), int(numbers[2] or 0)


def _language(name: str) -> str | None:
    if name not in _LANGUAGE_OF_NAME:
        raise UsageError(f"unknown language {name!r} after -x. Use one of {', '.join(_LANGUAGE_OF_NAME)}.")
    return _LANGUAGE_OF_NAME[name]


def _input(path: str, language: str | None, architecture: Architecture) -> str | Source:
    if not Path(path).exists():
        raise UsageError(f"{path}: no such file")
    if re.search(r"\.(o|a|so(\.\d+)*)$", path):
        return path
    implied = _LANGUAGE_OF_SUFFIX.get(Path(path).suffix)
    if implied == "c++" and architecture.is_amd:
        implied = "gpu"  # hipcc compiles .cpp files as HIP; nvcc leaves them to the host.
    language = language or implied
    return Source(path, language) if language else path


def _value(flag: str, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise UsageError(f"{flag} needs a value")
    return value


def _host_words(words: Iterator[str]) -> Iterator[str]:
    """Yields the command in the host compiler's spelling, without the flags that only affect device code."""
    for word in words:
        flag, equals, attached = word.partition("=")
        flag = _NVCC_LONG_NAMES.get(flag, flag)
        if word.startswith("@") or flag == "-optf":
            path = Path(word[1:] if word.startswith("@") else attached or _value(flag, words))
            if not path.is_file():
                raise UsageError(f"{path}: no such options file")
            yield from _host_words(iter(shlex.split(path.read_text())))
        elif flag == "-Xcompiler":
            for group in shlex.split(attached or _value(flag, words)):
                yield from _host_words(iter([group] if group.startswith("-Wl,") else re.split(r",(?=-)", group)))
        elif flag == "-Xlinker":
            yield "-Wl," + (attached or _value(flag, words))
        elif flag in _JOINED_TO_VALUE:
            yield _JOINED_TO_VALUE[flag] + (attached or _value(flag, words))
        elif flag in ("-o", "-x") or flag in _PREPROCESSOR_WITH_VALUE:
            yield from (flag, attached or _value(flag, words))
        elif word.startswith("--optimize"):
            yield "-O" + (attached or _value(flag, words))
        elif _DEVICE_CODE_OUTPUT.fullmatch(word):
            raise UsageError(f"{word} asks for GPU machine code, which is not emulated. Build a library with -shared.")
        elif _VENDOR_WITH_VALUE.fullmatch(flag):
            if not equals:
                _value(flag, words)
        elif not _VENDOR_SWITCH.fullmatch(word) and word not in ("all-warnings", "cross-execution-space-call"):
            yield flag + equals + attached
