"""Finds what a name means among the modules that were linked together."""

import hashlib
from collections.abc import Sequence

from warpwatch.emulator.ptx.syntax import Declaration, Function, Module


class Program:
    def __init__(self, modules: Sequence[Module]) -> None:
        self.modules = modules

    def function(self, name: str, seen_from: Module) -> tuple[Function, Module] | None:
        """Returns the definition, or else the declaration."""
        name = seen_from.aliases.get(name, name)
        declared = seen_from.functions.get(name)
        for module in self.modules if declared and (declared.body is None or declared.linkage == "weak") else ():
            found = module.functions.get(module.aliases.get(name, name))
            if found and found.body is not None and found.linkage:
                return found, module
        return (declared, seen_from) if declared else None

    def kernel(self, name: str) -> tuple[Function, Module] | None:
        found = ((module.functions.get(name), module) for module in self.modules)
        return next(((one, home) for one, home in found if one and one.is_kernel and one.body is not None), None)

    def variable(self, name: str, seen_from: Module) -> tuple[Declaration, Module] | None:
        declared = seen_from.variables.get(name)
        for module in self.modules if declared and declared.linkage else ():
            found = module.variables.get(name)
            if found and found.linkage not in ("", "extern"):
                return found, module
        return (declared, seen_from) if declared else None

    def unique_name(self, item: Function | Declaration, module: Module) -> str:
        """Modules may each have their own function or variable of one name."""
        index = next(index for index, other in enumerate(self.modules) if other is module)
        return f"{item.name}@{index}" if index and not item.linkage else item.name

    def address_of(self, function: Function, module: Module) -> int:
        """Kernels are translated one by one, but must agree on what a pointer to a function holds."""
        return int.from_bytes(hashlib.sha256(self.unique_name(function, module).encode()).digest()[:7], "big") * 16
