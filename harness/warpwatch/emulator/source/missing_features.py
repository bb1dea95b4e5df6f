"""Names what the emulator lacks, where the host's compiler would only say "not declared" or "no such file"."""

import re

from warpwatch.emulator.source.unit import Unit, lacking

_HEADERS = {
    "the vendors' math libraries": r"(cu|hip|roc)(blas|dnn|fft|rand|solver|sparse|tensor)\w*(\.h|/)|miopen/",
    "Thrust": r"thrust/",
    "this part of CUB and rocPRIM": r"(cub|hipcub|rocprim)/",
    "CUTLASS, Composable Kernel and rocWMMA": r"(cutlass|cute|ck|ck_tile|rocwmma)/",
    "libcu++": r"cuda/(std/|atomic|barrier|pipeline|ptx|semaphore)",
    "fp6 and fp4 types": r"(cuda|hip/hip)_fp[46]\.h",
    "asynchronous copies": r"cuda_(pipeline|awbarrier)\w*\.h|cooperative_groups/memcpy_async\.h",
    "run-time compilation": r"nvrtc\.h|hip/hiprtc\.h",
    "multi-GPU collectives": r"[nr]ccl(\.h|/)",
    "NVTX and ROCTX": r"nvtx3/|nvToolsExt|roctracer/|roctx",
    "surfaces": r"(cuda_|hip/(hip_)?)?surface_\w+\.h",
}
_NAMES = {
    "surfaces, texture references, and layered or mipmapped textures": r"(tex|surf)([123]D|Cubemap)|texture$"
    r"|(cuda|hip)\w*(Texture|Surface|Array)",
    "this part of the API for graphs": r"(cuda|hip)(Graph\w+|Stream\w*Captur\w+)",
    "this part of the vendors' math libraries": r"(cu|hip)blas\w+|(CU|HIP)BLAS_\w+",
    "cluster launch": r"__cluster\w+|this_cluster|cluster_group|(cuda|hip)Launch(KernelEx\w*|Config_t|Attribute\w*)",
    "groups over several devices": r"(cuda|hip)LaunchCooperativeKernelMulti\w*|this_multi_grid|multi_grid_group",
    "the driver API": r"cu(Init|Ctx|Module|Launch|Mem|Device|TensorMap)\w*|CU(result|module|function|context|tensorMap)"
    r"|hipModule\w+",
    "asynchronous copies": r"__pipeline_\w+|memcpy_async",
    "this compiler builtin on this architecture": r"__builtin_amdgcn_\w+|__nvvm_\w+",
    "this part of the runtime API": r"(cuda|hip)[A-Z]\w+",
}
_ENTERED_FILE = re.compile(r'^# \d+ "(.*)" 1\b', re.MULTILINE)
_TOOLKIT_FOLDER = re.compile(r"(?:/usr|.*/(?:cuda|rocm)[^/]*(?:/targets/[^/]+)?)/include/(?:cccl/)?(.*)")
_NOT_FOUND = re.compile(r"^(.+?:\d+):\d+: fatal error: '?([^:']+)'?(?:: No such file| file not found)", re.MULTILINE)
_UNDECLARED = re.compile(
    r"^(.+?:\d+):\d+: error: (?:\W+(?:\w+::)*(\w+)\W+(?:was not declared|does not name|has not been|is not a member)"
    r"|(?:use of undeclared identifier|unknown type name|no (?:member|template|type) named) '(\w+)')",
    re.MULTILINE | re.ASCII,
)


def in_headers(preprocessed: str, diagnostics: str) -> str:
    """Returns an error line for the first vendor header that is missing or comes from a real toolkit, or ""."""
    for entered in _ENTERED_FILE.finditer(preprocessed):
        header = _TOOLKIT_FOLDER.fullmatch(entered[1])
        if header and (feature := _feature(_HEADERS, header[1])):
            place = Unit(preprocessed).place(entered.start() - 1)
            return f"{place}: error: {lacking(f'{feature} (<{header[1]}>)')}\n"
    missing = _NOT_FOUND.search(diagnostics)
    if missing and (feature := _feature(_HEADERS, missing[2])):
        return f"{missing[1]}: error: {lacking(f'{feature} (<{missing[2]}>)')}\n"
    return ""


def in_code(diagnostics: str) -> str:
    """Returns an error line for each feature whose absence explains some of the compiler's errors."""
    lines: dict[str, str] = {}
    for complaint in _UNDECLARED.finditer(diagnostics):
        name = complaint[2] or complaint[3]
        is_in_cub = re.match(r".*\b(hip)?cub\W*(;|$)", diagnostics[complaint.end() :].partition("\n")[0], re.ASCII)
        if feature := "this part of CUB and rocPRIM" if is_in_cub else _feature(_NAMES, name):
            lines.setdefault(feature, f"{complaint[1]}: error: {lacking(f'{feature} ({name})')}\n")
    return "".join(lines.values())


def _feature(patterns: dict[str, str], name: str) -> str | None:
    return next((feature for feature, pattern in patterns.items() if re.match(pattern, name)), None)


def may_need_standard_headers(diagnostics: str) -> bool:
    """Whether a name is unknown that may be the standard library's."""
    unknown = (complaint[2] or complaint[3] for complaint in _UNDECLARED.finditer(diagnostics))
    is_plain = any(re.fullmatch("[a-z][a-z_0-9]*", name) for name in unknown)
    return is_plain or bool(re.search(r"error: .*\bstd\b", diagnostics))
