"""What the network asks of a runtime."""

from collections.abc import Callable
from typing import Any, Protocol

from tagweave.arrays import Array

Tensor = Any  # Has PyTorch's operators, and those of its methods that `cpu.graph.Node` lists.


class Backend(Protocol):
    def constant(self, values: Array) -> Tensor: ...

    def arange(self, count: int) -> Tensor: ...

    def linear(self, name: str) -> Callable[[Tensor], Tensor]:
        """The tower's linear layer of this name."""

    def standardise(self, values: Tensor, epsilon: float) -> Tensor:
        """Layer normalisation without its weights."""

    def gelu(self, values: Tensor) -> Tensor: ...

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
        """The query is already scaled."""

    def where(self, condition: Tensor, yes: Tensor | float, no: Tensor | float) -> Tensor: ...

    def largest(self, values: Tensor, count: int) -> Tensor:
        """Their indices along the last axis, in any order."""

    def unit(self, vectors: Tensor) -> Tensor:
        """In float32."""
