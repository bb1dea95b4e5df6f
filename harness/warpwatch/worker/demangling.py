"""Turns a mangled C++ symbol back into the name that its author wrote."""

import ctypes
import subprocess
from contextlib import suppress


def demangled(symbol: str) -> str:
    """Return the readable name, or an empty string if the symbol is not a C++ one that can be read."""
    if not symbol.startswith("_Z"):
        return ""
    # The C++ runtime refuses names as long as CUTLASS's, which only c++filt can be told to read.
    with suppress(OSError):
        if len(symbol) <= 1024:
            runtime = ctypes.CDLL("libstdc++.so.6")
            demangle = runtime["__cxa_demangle"]
            demangle.restype = ctypes.POINTER(ctypes.c_char)
            name = demangle(symbol.encode(), None, None, None)
            text = ctypes.string_at(name) if name else b""
            runtime.free(name)
            return text.decode(errors="replace")
    with suppress(OSError, subprocess.SubprocessError):
        argv = ["c++filt", "--no-recurse-limit", "--no-verbose"]
        text = subprocess.check_output(argv, input=symbol.encode(), stderr=subprocess.DEVNULL, timeout=5).strip()
        return "" if text == symbol.encode() else text.decode(errors="replace")
    return ""
