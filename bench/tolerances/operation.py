"""One operation of the benchmark of tolerances."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Operation:
    """The implementations take PyTorch tensors of the type under test, and return one of that type or of integers."""

    name: str
    inputs: Callable[[Any], tuple[Any, ...]]  # NumPy arrays from a generator; floats are rounded to the type
    reference: Callable[..., Any]  # the obvious NumPy formula
    fair: Mapping[str, Callable[..., Any]]  # the first is what eager PyTorch does
    bugs: Mapping[str, Callable[..., Any]]  # each is planted in every type, unless `only` says in which
    only: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
