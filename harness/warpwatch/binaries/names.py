"""Gives kernels the names that their author wrote, without the ids that a compiler adds for each file."""

import re
from collections.abc import Callable, Iterable

from warpwatch.worker.demangling import demangled

# nvcc names a file by a hash of its path: 33_GLOBAL__N__f0c1b258_4_k_cu_table is a mangled anonymous namespace.
_NVCC_SCOPE = re.compile(rb"(\d\d)(_GLOBAL__N_|_INTERNAL)_[0-9a-f]{8}_\d+_")
_NVCC_STATIC = re.compile(rb"__nv_static_(\d{1,3})_")
_NVCC_FILE = re.compile(rb"_[0-9a-f]{8}(?=_\d{1,3}_\w{1,255}?_(?:cu|cuh|cc|cpp|cxx)_)")
_SHORTEST_SCOPE = 24
# Clang does the same with a hash of the path and the command line.
_CLANG_FILE = re.compile(rb"(__hip_(?:cuid|gpubin_handle|fatbin)_)[0-9a-f]{8,16}(?!\w)")
_CLANG_STATIC = re.compile(rb"\.(?:static|intern|anon)\.[0-9a-f]{8,16}(?!\w)")
# Demanglers before GCC 13 know neither type. Decimal floats, which no GPU has, stand in for them.
_NEW_TYPES = (("DF16_", "Df", "decimal32", "_Float16"), ("DF16b", "Dd", "decimal64", "__bf16"))


def without_file_ids(data: bytes) -> bytes:
    """Remove the compiler's file ids, so that names are the same wherever and whenever a file was compiled."""
    if b"_GLOBAL__N__" in data or b"_INTERNAL_" in data:
        data = _replace_counted(data, _NVCC_SCOPE, _scope)
    data = _replace_counted(data, _NVCC_STATIC, lambda match: (match.start(), match.end() + int(match[1]) + 1, b""))
    return _CLANG_STATIC.sub(b"", _CLANG_FILE.sub(rb"\1", _NVCC_FILE.sub(b"_", data)))


def demangle(names: Iterable[str]) -> dict[str, str]:
    """Map each name to its readable form, or to itself if it is not mangled or cannot be read."""
    readable = {}
    for name in set(names):
        plain = without_file_ids(name.encode()).decode(errors="replace")
        standing_in = plain
        for mangled, stand_in, _, _ in _NEW_TYPES:
            standing_in = standing_in.replace(mangled, stand_in)
        text = demangled(standing_in) or demangled(plain)
        for _, _, shown, meant in _NEW_TYPES:
            text = re.sub(rf"\b{shown}\b", meant, text)
        readable[name] = text.removeprefix("void ") or plain  # only a template's name carries its return type
    return readable


def _scope(match: re.Match[bytes]) -> tuple[int, int, bytes]:
    start, length = match.start(), int(match[1])
    hundreds = match.string[start - 1 : start]
    if length < _SHORTEST_SCOPE and hundreds.isdigit():
        start, length = start - 1, int(hundreds + match[1])
    return start, match.start(2) + length, b"12_GLOBAL__N_1" if match[2].startswith(b"_GLOBAL") else b"9_INTERNAL"


def _replace_counted(
    data: bytes, pattern: re.Pattern[bytes], span: Callable[[re.Match[bytes]], tuple[int, int, bytes]]
) -> bytes:
    """Replace names that state their own length, which a regular expression cannot count."""
    pieces, done = [], 0
    while match := pattern.search(data, done):
        start, end, replacement = span(match)
        if end < match.end() or not re.fullmatch(rb"\w+", data[start:end]):
            start, end, replacement = match.end(), match.end(), b""
        pieces += [data[done:start], replacement]
        done = end
    return b"".join([*pieces, data[done:]])
