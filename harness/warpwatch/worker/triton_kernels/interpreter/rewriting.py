"""Rewrites a kernel's Python so that each operation goes through a `Language`. Lines keep their numbers."""

import ast
import copy
import linecache
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

LANGUAGE = "_warpwatch_language"
_rewritten: dict[tuple[str, int, str, tuple[str, ...]], CodeType] = {}


def rewritten(kernel: Any, language: object) -> Callable[..., Any]:
    """The JITFunction as a Python function."""
    original = kernel.fn
    names = original.__code__.co_freevars
    key = (original.__code__.co_filename, kernel.starting_line_number, kernel.src, names)
    if key not in _rewritten:
        _rewritten[key] = _compiled(kernel, names)
    cells = (cell.cell_contents for cell in original.__closure__ or ())
    function: FunctionType = FunctionType(_rewritten[key], original.__globals__)(language, *cells)
    function.__defaults__, function.__kwdefaults__ = original.__defaults__, original.__kwdefaults__
    return function


def _compiled(kernel: Any, closure: tuple[str, ...]) -> CodeType:
    """The code of a function that takes the language and the kernel's closure, and returns the kernel."""
    tree = ast.parse(kernel.src)
    lines = linecache.getlines(kernel.fn.__code__.co_filename)[kernel.starting_line_number - 1 :]
    decorators = next((index for index, line in enumerate(lines) if line.lstrip().startswith("def ")), 0)
    ast.increment_lineno(tree, kernel.starting_line_number + decorators - 1)
    (function,) = tree.body
    assert isinstance(function, ast.FunctionDef)
    parameters = function.args
    for parameter in (node for node in ast.walk(parameters) if isinstance(node, ast.arg)):
        parameter.annotation = None
    parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
    function.name, function.returns = "_warpwatch_kernel", None
    outer: Any = ast.parse(f"def make({', '.join((LANGUAGE, *closure))}):\n return {function.name}")
    outer.body[0].body.insert(0, _Rewriter().visit(function))
    module = compile(ast.fix_missing_locations(outer), kernel.fn.__code__.co_filename, "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))


def _call(method: str, at: ast.AST, *arguments: ast.expr | str) -> ast.Call:
    values = [ast.Constant(one) if isinstance(one, str) else one for one in arguments]
    call = ast.Call(ast.Attribute(ast.Name(LANGUAGE, ast.Load()), method, ast.Load()), values, [])
    return ast.copy_location(call, at)


def _later(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return _call("binary", node, type(node.op).__name__, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return _call("unary", node, type(node.op).__name__, self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _call("logical", node, type(node.op).__name__, *(_later(self.visit(value)) for value in node.values))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [self.visit(operand) for operand in (node.left, *node.comparators)]
        pairs = [_call("binary", node, type(op).__name__, *operands[at : at + 2]) for at, op in enumerate(node.ops)]
        return _call("logical", node, "And", *map(_later, pairs)) if pairs[1:] else pairs[0]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        call = _call("call", node, node.func, *node.args)
        call.keywords = node.keywords
        return call

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        return _call("attribute", node, node.value, node.attr) if isinstance(node.ctx, ast.Load) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        return _call("item", node, node.value, node.slice) if isinstance(node.ctx, ast.Load) else node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        node.value = _call("variable", node, node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        old = copy.copy(node.target)
        old.ctx = ast.Load()
        value = ast.copy_location(ast.BinOp(old, node.op, node.value), node)
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        assignment = ast.copy_location(ast.Assign([node.target], node.value or ast.Constant(None)), node)
        if ast.unparse(node.annotation).endswith("constexpr"):
            self.generic_visit(assignment)
            return assignment
        return self.visit_Assign(assignment)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        self.generic_visit(node)
        return ast.copy_location(ast.Expr(_call("device_assert", node, node.test, node.msg or "")), node)

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = _call("truth", node.test, node.test)
        return node

    visit_IfExp = visit_If

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.generic_visit(node)
        # `for _ in rounds(): if not truth(test): break` lets the language see each round's variables.
        test = ast.UnaryOp(ast.Not(), _call("truth", node.test, node.test))
        body = [ast.copy_location(ast.If(test, [ast.Break()], []), node), *node.body]
        return ast.copy_location(ast.For(ast.Name("_warpwatch", ast.Store()), _call("rounds", node), body, []), node)
