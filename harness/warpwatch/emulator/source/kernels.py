"""Makes each kernel launch itself.

    __global__ void k(float* x) { BODY }   becomes   void k(float* x) { launch(name, bound, [=]() mutable { BODY }); }

A launch is then an ordinary call, so overloads, deduction, default arguments and function pointers all just work.
"""

import re
from dataclasses import dataclass

from warpwatch.emulator.source.unit import RUNTIME, Unit, lacking

ATTRIBUTE = re.compile(r"(?:__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


@dataclass(frozen=True)
class DeviceFunction:
    is_kernel: bool
    runs_on_host_too: bool
    start: int
    body_start: int
    body_end: int

    def contains(self, offset: int) -> bool:
        return self.body_start < offset < self.body_end


def device_functions(unit: Unit, first: int = 0, last: int | None = None) -> list[DeviceFunction]:
    """Returns every definition that is marked __global__ or __device__, in source order."""
    functions = {}
    for marker in unit.words(r"__(global|device)__\b", first, last):
        brace = unit.next_of("{;", marker.end())
        if unit.code[brace] != "{" or unit.code[unit.preceding(brace)] == "=":
            continue
        if ")" not in ATTRIBUTE.sub("", unit.code[marker.end() : brace]):
            continue
        if re.search(r"\)\s*(noexcept\s*)?:[^:]", unit.code[marker.end() : brace]):
            brace = skip_initialisers(unit, brace)
        start = unit.statement_start(marker.start())
        on_host = "__host__" in unit.code[start:brace]
        functions[brace] = DeviceFunction(marker[1] == "global", on_host, start, brace, unit.partner(brace))
    return list(functions.values())


def skip_initialisers(unit: Unit, brace: int) -> int:
    """Returns the brace that opens a constructor's body, skipping the braces in its list of initialisers."""
    while unit.code[brace] == "{" and unit.code[unit.preceding(brace)] not in ")}.":
        brace = unit.next_of("{", unit.partner(brace) + 1)
    return brace


def rewrite(unit: Unit, functions: list[DeviceFunction]) -> None:
    for cluster in unit.words(r"__cluster_dims__\b"):
        raise unit.error(cluster.start(), lacking("cluster launch (__cluster_dims__)"))
    bounds = {}
    for marker in unit.words(r"__launch_bounds__\s*\("):
        close = unit.partner(marker.end() - 1)
        bounds[unit.next_of("{;", close + 1)] = unit.one_line(marker.end(), close)
        unit.replace(marker.start(), close + 1)
    for marker in unit.words(r"__(global|device|host|constant|managed)__\b"):
        # The runtime knows a kernel by its address, so it must stay a function of its own.
        unit.replace(marker.start(), marker.end(), "__attribute__((noinline,used))" if marker[1] == "global" else "")
    for kernel in (function for function in functions if function.is_kernel):
        bound = f"{RUNTIME}thread_bound({bounds.get(kernel.body_start, '')})"
        bound = f"::std::integral_constant<unsigned, {bound}>::value"  # the vendors' compilers need a constant too
        unit.insert(kernel.body_start, f"{{ {RUNTIME}launch(__PRETTY_FUNCTION__, {bound}, [=]() mutable ")
        unit.replace(kernel.body_end, kernel.body_end + 1, "}); }")
