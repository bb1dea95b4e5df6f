"""A copy of what one launch of an Op gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from warpwatch.suite.accuracy.placement import size_of
from warpwatch.worker.frameworks.nests import copied, outline
from warpwatch.worker.ops.inputs import differing
from warpwatch.worker.ops.launches import Launch, outputs_of


@dataclass(frozen=True)
class Outcome:
    result: Any
    outline: str  # of the forward pass's result
    updated: Mapping[str, Any]  # the inputs that the reference changes, as this launch has left them

    @classmethod
    def of(cls, launch: Launch, updated: Mapping[str, Any]) -> "Outcome":
        forward = launch.result if launch.forward is None else launch.forward
        return cls(copied(launch.result), outline(forward), copied(updated))

    @property
    def outputs(self) -> dict[str, Any]:
        return outputs_of(self.result) | afterwards(self.updated)

    @property
    def is_varied(self) -> bool:
        """Whether another launch is unlikely to give the same by chance."""
        return any(
            size_of(array) > 2 and bool((array != array.reshape(-1)[0]).any()) for array in self.outputs.values()
        )

    def repeats(self, other: "Outcome") -> bool:
        mine, theirs = self.outputs, other.outputs
        return self.outline == other.outline and mine.keys() == theirs.keys() and not differing(mine, theirs)


def afterwards(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Changed inputs, by their names as outputs."""
    return {f"{name} afterwards": array for name, array in inputs.items()}
