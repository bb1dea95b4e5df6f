"""Textures and surfaces, by their objects' handles."""

from warpwatch.emulator.ptx.instructions.memory import drop_cache_hints
from warpwatch.emulator.ptx.names import Register, UnsupportedError
from warpwatch.emulator.ptx.operation import Operation, translates
from warpwatch.emulator.ptx.syntax import Operand
from warpwatch.emulator.ptx.value_types import cpp_type, size_of

_DIMENSIONS = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 3, "acube": 3}
_CHANNELS = ("r", "g", "b", "a")
_QUERIES = ("width", "height", "depth", "array_size", "num_mipmap_levels", "normalized_coords")


@translates("tex", "tld4")
def sample(op: Operation) -> str:
    gathered = _CHANNELS.index(op.need(*_CHANNELS)) if op.name == "tld4" else -1
    mipmap, geometry = op.take("base", "level", "grad"), op.need(*_DIMENSIONS)
    op.need("v4")
    op.need("u32", "s32", "f32")
    is_whole, count = op.need("s32", "f32") == "s32", _DIMENSIONS[geometry]
    layer, place = _coordinates(op, 1, geometry)
    code = f"Lookup l={{{count},{int('cube' in geometry)},{int(is_whole)},{gathered},{layer}}};"
    code += _assigned(op, "l.offset", place, "s32") if is_whole else _assigned(op, "l.at", place, "f32")
    rest = list(range(2, len(op.operands)))
    if mipmap == "level":
        code += f"l.level={op.read(2, 's32' if is_whole else 'f32')};"
    elif mipmap == "grad":
        code += "l.has_slopes=1;"
        code += "".join(_assigned(op, f"l.slopes[{axis}]", op.items(2 + axis)[:count], "f32") for axis in (0, 1))
    rest = rest[{"level": 1, "grad": 2}.get(mipmap, 0) :]
    if len(rest) > 1 or (rest and (is_whole or "cube" in geometry)):
        raise UnsupportedError("a depth is compared")
    code += "".join(_assigned(op, "l.offset", op.items(offsets)[:count], "s32") for offsets in rest)
    result, is_resident = op.pair(0)
    writes = "".join(op.write(one, "b32", f"v[{index}]") for index, one in enumerate(op.items(result, 4)))
    return (
        f"{code}u32 v[4];sample_texture({_handle(op, 1)},l,v,{op.site()});{writes}{op.write(is_resident, 'pred', '1')}"
    )


@translates("txq", "suq")
def query(op: Operation) -> str:
    level = op.read(2, "u32") if op.take("level") else "0"
    asked = f"query_texture({_handle(op, 1)},Query::{op.need(*_QUERIES)},{level},{op.site()})"
    return op.write(0, op.need("b32"), asked)


@translates("suld.b")
def load_surface(op: Operation) -> str:
    code, type_, count = _surface_access(op, 1)
    element = cpp_type(type_)
    code += f"{element}*v=at?({element}*)load(at,{size_of(type_) * count},{op.site()}):0;"
    return code + "".join(op.write(one, type_, f"v?v[{index}]:0") for index, one in enumerate(op.items(0, count)))


@translates("sust.b")
def store_surface(op: Operation) -> str:
    code, type_, count = _surface_access(op, 0)
    code += _assigned(op, f"(({cpp_type(type_)}*)staged)", op.items(1, count), type_)
    return f"{code}if(at)store(at,{size_of(type_) * count},{op.site()},staged);"


def _surface_access(op: Operation, operand: int) -> tuple[str, str, int]:
    """Returns the statement that sets `at`, and the type and the number of the elements there."""
    drop_cache_hints(op)
    geometry = op.need("1d", "2d", "3d", "a1d", "a2d")
    count, type_ = int(op.take("v2", "v4")[1:] or 1), op.need("b8", "b16", "b32", "b64")
    layer, place = _coordinates(op, operand, geometry)
    x, y, z = [*(op.read(one, "s32") for one in place), "0", "0"][:3]
    where = f"{x},{y},{z if geometry == '3d' else layer},{size_of(type_) * count}"
    rule = op.take("trap", "clamp", "zero") or "trap"
    return f"u64 at=surface_address({_handle(op, operand)},{where},OutOfRange::{rule},{op.site()});", type_, count


def _handle(op: Operation, operand: int) -> str:
    op.include("textures.h")
    if not isinstance(op.meaning(base := op.place(operand).base), Register):
        raise UnsupportedError("a texture reference is used, where CUDA 12 and later have objects")
    return op.read(base, "b64")


def _coordinates(op: Operation, operand: int, geometry: str) -> tuple[str, tuple[Operand, ...]]:
    """Returns the layer's expression, and the other coordinates."""
    rest, first = op.place(operand).rest, int(geometry.startswith("a"))
    if len(rest) != 1 or len(given := op.items(rest[0])) < first + _DIMENSIONS[geometry]:
        raise UnsupportedError("a sampler is named, or a coordinate is missing")
    return op.read(given[0], "u32") if first else "0", given[first : first + _DIMENSIONS[geometry]]


def _assigned(op: Operation, array: str, values: tuple[Operand, ...], type_: str) -> str:
    return "".join(f"{array}[{index}]={op.read(value, type_)};" for index, value in enumerate(values))
