"""Reads a function's body."""

from warpwatch.emulator.ptx.parser import SPACES, declarations
from warpwatch.emulator.ptx.syntax import Address, Instruction, Label, Name, Number, Operand, Pair, Place, Scope, Vector
from warpwatch.emulator.ptx.tokens import Tokens


def parse_body(text: str, position: int) -> Scope:
    return _Body(Tokens(text, position)).scope()


class _Body:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._place: Place | None = None
        self._places: dict[tuple[int, int, int], Place] = {}

    def scope(self) -> Scope:
        tokens, scope = self._tokens, Scope()
        with tokens.nested():
            tokens.expect("{")
            while not tokens.accept("}"):
                if tokens.token == "{":
                    scope.statements.append(self.scope())
                elif tokens.accept(".loc"):
                    self._read_place()
                elif tokens.token == ".pragma":
                    tokens.skip_past(";")
                elif tokens.token.startswith(SPACES):
                    scope.statements += declarations(tokens)
                elif not tokens.accept(";"):
                    scope.statements.append(self._statement())
        return scope

    def _read_place(self) -> None:
        tokens = self._tokens
        spot, caller = (tokens.count(), tokens.count(), tokens.count()), None
        while tokens.accept(","):
            if tokens.accept("inlined_at"):
                outer = (tokens.count(), tokens.count(), tokens.count())
                caller = self._places.get(outer, Place(*outer[:2]))
            else:
                tokens.expect("function_name")
                self._operand()
        self._places[spot] = Place(spot[0], spot[1], caller)
        if spot[1] or caller:  # line 0 is code that the compiler merged from several lines
            self._place = self._places[spot]

    def _statement(self) -> Instruction | Label:
        tokens, guard, position = self._tokens, None, self._tokens.position
        if tokens.accept("@"):
            is_negated = tokens.accept("!")
            guard = Name(tokens.name(), is_negated=is_negated)
        if not (tokens.at_name or tokens.token[:1].isalpha()) or not tokens.token.isascii():
            raise tokens.unexpected("an instruction, a label or a declaration")
        opcode = tokens.take()
        if not guard and tokens.accept(":"):
            return self._label(opcode)
        while tokens.token.startswith("."):
            opcode += tokens.take()
        operands = self._operands(";", has_lists=opcode.partition(".")[0] == "call")
        return Instruction(opcode, operands, guard, self._place, position)

    def _label(self, name: str) -> Label:
        if self._tokens.accept(".branchtargets"):
            return Label(name, tuple(one.text for one in self._operands(";") if isinstance(one, Name)))
        if self._tokens.token in (".callprototype", ".calltargets"):
            self._tokens.skip_past(";")
            return Label(name, ())
        return Label(name)

    def _operands(self, last: str, *, has_lists: bool = False) -> tuple[Operand, ...]:
        tokens = self._tokens
        found: list[Operand] = []
        while not tokens.accept(last):
            if found and not tokens.accept(","):
                raise tokens.unexpected(f"',' or {last!r}")
            operand = Vector(self._operands(")")) if has_lists and tokens.accept("(") else self._operand()
            found.append(Pair(operand, self._operand()) if tokens.accept("|") else operand)
        return tuple(found)

    def _operand(self) -> Operand:
        tokens = self._tokens
        if tokens.token not in ("{", "["):
            return self._scalar()
        with tokens.nested():
            if tokens.take() == "{":
                return Vector(self._operands("}"))
            base = self._scalar()
            if tokens.accept(","):
                return Address(base, self._operands("]"))
            tokens.expect("]")
            return Address(base)

    def _scalar(self) -> Name | Number:
        tokens = self._tokens
        if tokens.accept("!"):
            return Name(tokens.take(), is_negated=True) if tokens.at_name else Number(int(not tokens.integer()))
        if not tokens.at_name or tokens.token == "WARP_SZ":
            return tokens.number()
        name = tokens.take()
        return Name(name, tokens.integer() if tokens.token in ("+", "-") else 0)
