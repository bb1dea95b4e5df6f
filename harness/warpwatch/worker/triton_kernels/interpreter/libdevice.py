"""The functions of libdevice that NumPy can supply. Each is computed in float64 and rounded once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl

from warpwatch.suite.formats import Array
from warpwatch.worker.triton_kernels.interpreter.floats import rounded, values_of
from warpwatch.worker.triton_kernels.interpreter.limits import UnsupportedError


def _each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    return np.vectorize(function, otypes=[np.float64])


def _half_away_from_zero(x: Array) -> Array:
    fraction, whole = np.modf(x)
    return np.asarray(whole + np.trunc(2 * fraction))


_AS_NUMPY = "floor ceil trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_FLOATS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*_AS_NUMPY.split(), "hypot", "copysign", "fmod")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{f"fast_{name}f": getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "exp", "log", "log2", "log10")},
    **dict.fromkeys(("pow", "fast_powf"), np.power),
    **dict.fromkeys(("div_rn", "fast_dividef"), np.divide),
    **dict.fromkeys(("exp10", "fast_exp10f"), lambda x: 10.0**x),
    **dict.fromkeys(("rsqrt", "rsqrt_rn"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("fma", "fma_rn"), lambda x, y, z: x * y + z),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: np.ldexp(x, n.astype(np.int32))),
    "add_rn": np.add,
    "sub_rn": np.subtract,
    "mul_rn": np.multiply,
    "sqrt_rn": np.sqrt,
    "rcp_rn": np.reciprocal,
    "nearbyint": np.rint,
    "round": _half_away_from_zero,
    "saturatef": lambda x: np.fmin(np.fmax(x, 0), 1),
    "erf": _each(math.erf),
    "erfc": _each(math.erfc),
    "normcdf": lambda x: _each(math.erfc)(-x / math.sqrt(2)) / 2,
}
_OTHER_TYPES: dict[str, tuple[Callable[..., Any], Any]] = {
    "isnan": (np.isnan, tl.int1),
    "isinf": (np.isinf, tl.int1),
    "finitef": (np.isfinite, tl.int1),
    "isfinited": (np.isfinite, tl.int1),
    "signbit": (np.signbit, tl.int32),
    "llrint": (np.rint, tl.int64),
    "llround": (_half_away_from_zero, tl.int64),
    "float2int_rn": (np.rint, tl.int32),
    "float2int_rz": (np.trunc, tl.int32),
}


def holds(function: object) -> bool:
    module = getattr(function, "__module__", None) or ""
    return module.startswith("triton.") and module.endswith(".libdevice")


def call(semantic: Any, name: str, *arguments: Any) -> Any:
    tensors = [semantic.to_tensor(argument) for argument in arguments]
    if name == "abs":
        return tl.abs(tensors[0], _semantic=semantic)
    if name not in _FLOATS and name not in _OTHER_TYPES:
        raise UnsupportedError(f"libdevice.{name}")
    function, dtype = _OTHER_TYPES.get(name) or (_FLOATS[name], tensors[0].dtype)
    result = rounded(function(*(values_of(tensor.handle).astype(np.float64) for tensor in tensors)), dtype)
    is_block = any(tensor.type.is_block() for tensor in tensors)
    return tl.tensor(result, tl.block_type(dtype, list(result.data.shape)) if is_block else dtype)
