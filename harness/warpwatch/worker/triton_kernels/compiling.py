"""Gathers the machine code of launches, in a cell where a launch compiles its kernel and does not run it."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_launched: dict[str, "LaunchedKernel"] = {}
_configurations = [""]


@dataclass(frozen=True, kw_only=True)
class LaunchedKernel:
    name: str
    configuration: str  # one of several that autotuning chooses from, or empty
    shared_bytes: int  # what it asks for at launch, which its binary does not hold
    binary: str  # in base 64


def note_launch(name: str, metadata: Any, binary: bytes) -> None:
    if metadata.hash not in _launched:
        _launched[metadata.hash] = LaunchedKernel(
            name=name,
            configuration=_configurations[-1],
            shared_bytes=metadata.shared,
            binary=base64.b64encode(binary).decode(),
        )


@contextmanager
def configuration(settings: Mapping[str, object]) -> Iterator[None]:
    """While it lasts, launches are those of one of an autotuned kernel's configurations."""
    words = (f"{name}={value}" for name, value in settings.items() if (name, value) != ("num_ctas", 1))
    _configurations.append(", ".join(words))
    try:
        yield
    finally:
        _configurations.pop()


def take_launched() -> list[LaunchedKernel]:
    """The kernels launched since the last call, each once, in the order of their first launches."""
    kernels = list(_launched.values())
    _launched.clear()
    return kernels
