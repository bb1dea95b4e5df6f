"""Fills each variable that device code declares without a value with poison, as shared memory is."""

import re

from warpwatch.emulator.source.statements import Definition
from warpwatch.emulator.source.unit import RUNTIME, Unit

_STILL_AUTOMATIC = {"volatile", "register", "typename", "struct", "union", "enum"}


def rewrite(unit: Unit, definitions: list[Definition]) -> None:
    for definition in definitions:
        for statement in definition.body.and_within():
            if statement.kind != "simple" or not statement.parent or statement.parent.kind != "block":
                continue
            for variable in statement.variables:
                if variable.initialiser or variable.is_reference or variable.specifiers - _STILL_AUTOMATIC:
                    continue
                # A later initialiser may set it, as in `int exponent, sign = split(x, &exponent);`.
                is_mentioned = re.search(rf"\b{variable.name}\b", unit.code[variable.offset + 1 : statement.end])
                if not is_mentioned:
                    first = variable.name + "[0]" * (0 if variable.is_pointer else variable.rank)
                    place = f"__builtin_addressof({first}), sizeof {variable.name}"
                    unit.insert(statement.end + 1, f" {RUNTIME}poison_local({place});")
