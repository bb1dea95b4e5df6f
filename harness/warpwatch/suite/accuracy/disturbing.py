"""An input as if it had been rounded another way."""

from functools import cache
from typing import Any

import numpy as np

from warpwatch.suite.accuracy.placement import as_type, beside, module_of
from warpwatch.suite.formats import Array, Format

_SCATTER = 0x9E3779B97F4A7C15  # spreads neighbouring bit patterns over the table of factors


def disturbed(array: Any, number: Format, level: Format, arithmetic: Format, draw: int) -> Any:
    """Equal values stay equal, and whole numbers may be indices."""
    if module_of(array) is not np:
        return _on_its_device(array, level, arithmetic, draw)
    stored = np.ascontiguousarray(array).reshape(-1)
    bits = stored.view(f"u{stored.itemsize}")
    if stored.itemsize <= 2:
        exact, moved = _tables(number, level, arithmetic, draw)
        is_whole = _is_whole(exact[bits[:256]]) and _is_whole(exact[bits])
        return np.asarray((exact if is_whole else moved)[bits]).reshape(array.shape)
    values = stored.astype(arithmetic.storage)
    if not (_is_whole(values[:256]) and _is_whole(values)):
        places = bits * bits.dtype.type(_SCATTER >> 8 * (8 - stored.itemsize))
        places >>= 8 * stored.itemsize - 16
        values *= _factors(level, arithmetic, draw)[places]
    return values.reshape(array.shape)


def _on_its_device(array: Any, level: Format, arithmetic: Format, draw: int) -> Any:
    xp, values = module_of(array), as_type(array, arithmetic.name)
    if bool((values == xp.round(values)).all()):
        return values
    bits = as_type(values, "float64").reshape(-1).view(xp.int64)
    places = (bits * (_SCATTER - (1 << 64)) >> 48) & 0xFFFF
    return values * beside(_factors(level, arithmetic, draw), values)[places].reshape(values.shape)


def _is_whole(values: Array) -> bool:
    return bool(np.array_equal(values, np.rint(values)))


@cache
def _factors(level: Format, arithmetic: Format, draw: int) -> Array:
    """Under half a step of the input's type, so that no two values swap; or the least step of the arithmetic's."""
    rng = np.random.default_rng(draw)
    size = np.maximum(rng.uniform(0.36, 0.5, 1 << 16) * level.roundoff, 2 * arithmetic.roundoff)
    return np.asarray(1 + rng.choice((-1, 1), 1 << 16) * size, arithmetic.storage)


@cache
def _tables(stored: Format, level: Format, arithmetic: Format, draw: int) -> tuple[Array, Array]:
    """Every value of a narrow type by its bits, and the same disturbed."""
    codes = np.arange(1 << 8 * stored.storage.itemsize, dtype=f"u{stored.storage.itemsize}")
    with np.errstate(all="ignore"):
        exact = stored.decode(codes.view(stored.storage)).astype(arithmetic.storage)
        return exact, exact * _factors(level, arithmetic, draw)[: codes.size]
