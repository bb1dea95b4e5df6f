"""Translates one function to C++: its registers become variables, and its branches gotos."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpwatch.emulator.ptx import instructions
from warpwatch.emulator.ptx.bodies import parse_body
from warpwatch.emulator.ptx.names import Names, Register, Symbol, UnsupportedError
from warpwatch.emulator.ptx.operation import Operation
from warpwatch.emulator.ptx.syntax import Declaration, Function, Instruction, Label, Module, Scope
from warpwatch.emulator.ptx.value_types import cpp_type

if TYPE_CHECKING:
    from warpwatch.emulator.ptx.kernels import KernelTranslation

_UNSET = {"f32": "FLOAT32(-1)", "f64": "FLOAT64(-1)", "pred": "1"}


class FunctionTranslation:
    def __init__(self, kernel: "KernelTranslation", function: Function, module: Module) -> None:
        self.kernel, self.module, self._function = kernel, module, function
        self._used: dict[str, Register] = {}
        self._storage: list[str] = []
        self._lines: list[str] = []
        self._labels = 0
        self._counted = kernel.counted.begin_function(module) if kernel.counted else None

    def body(self, parameters: Sequence[str]) -> str:
        """`parameters` are pointers to its results and then to its parameters."""
        function, names = self._function, Names(None, self._used)
        for declared, pointer in zip((*function.results, *function.parameters), parameters, strict=True):
            names.symbols[declared.name] = Symbol(f"(u64)({pointer})", declared.space, declared.size)
        assert function.body is not None
        self._scope(parse_body(self.module.text, function.body), names)
        registers = [f"{cpp_type(one.type)} {one.code}={_UNSET.get(one.type, '-1')};" for one in self._used.values()]
        start = "{alignas(32) char staged[32];pred carry=0;"
        return "\n".join([start, *self._storage, *registers, *self._lines, ";}"])

    def find(self, name: str, names: Names) -> Register | Symbol | None:
        return names.find(name) or self.kernel.find(name, self.module)

    def site(self, instruction: Instruction, flags: Sequence[str], lacking: str = "") -> str:
        return self.kernel.sites.add(instruction.place, self.module, flags, lacking)

    def keep_as_local(self, symbol: Symbol) -> None:
        """A function's parameter lies in local memory once its address is taken."""
        if not self._function.is_kernel:
            self._storage.append(f"Frame frame{len(self._storage)}((void*){symbol.code},{symbol.size},false);")

    def _scope(self, scope: Scope, outer: Names) -> None:
        names = Names(outer, self._used)
        for label in (statement for statement in scope.statements if isinstance(statement, Label)):
            self._labels += 1
            names.labels[label.name] = (f"L{self._labels}", label)
        for statement in scope.statements:
            if isinstance(statement, Instruction):
                self._lines.append(self._instruction(statement, names))
            elif isinstance(statement, Scope):
                self._scope(statement, names)
            elif isinstance(statement, Declaration):
                self._declare(statement, names)
            elif statement.targets is None and names.labels[statement.name][1] is statement:
                self._lines.append(f"{names.labels[statement.name][0]}:;")
                if self._counted:
                    self._counted.add_label(names.labels[statement.name][0])

    def _declare(self, declared: Declaration, names: Names) -> None:
        if declared.space == "reg":
            names.registers[declared.name + "<>" * bool(declared.registers)] = declared
        elif declared.space == "shared":
            names.symbols[declared.name] = self.kernel.shared.place(declared)
        elif declared.space in ("local", "param"):
            code, size = f"m{len(self._storage)}", max(declared.size, 1)
            self._storage.append(f"alignas({max(declared.alignment, 16)}) char {code}[{size}];")
            if declared.space == "local":
                self._storage.append(f"Frame frame{len(self._storage)}({code},{size},true);")
                self.kernel.local_bytes += size
            names.symbols[declared.name] = Symbol(f"(u64){code}", declared.space, declared.size)

    def _instruction(self, instruction: Instruction, names: Names) -> str:
        self.kernel.instructions += 1
        name, translator = instructions.translator_of(instruction.opcode)
        operation, guard = Operation(name, instruction, names, self), ""
        site = len(self.kernel.sites.lines)
        try:
            guard = f"if({operation.read(instruction.guard, 'pred')})" if instruction.guard else ""
            if not translator:
                raise UnsupportedError
            code = translator(operation)
            if operation.modifiers:
                raise UnsupportedError(f"its modifier .{operation.modifiers[0]}")
        except UnsupportedError as error:
            lacking = f"the instruction {instruction.opcode}" + (f" ({error})" if str(error) else "")
            code = f"lacks_instruction({self.site(instruction, (), lacking)});"
        # A goto may not pass a declaration, so statements that could hold one get a block.
        code = f"{guard}{{{code}}}"
        if not self._counted:
            return code
        return self._counted.with_counting(
            instruction, names, site if site < len(self.kernel.sites.lines) else -1, code
        )
