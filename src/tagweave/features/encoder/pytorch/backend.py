"""SigLIP's network on PyTorch's tensors."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from tagweave.arrays import Array
from tagweave.features.encoder.siglip.tower import Tower


class TorchBackend:
    def __init__(self, tower: Tower, device: str, precision: torch.dtype) -> None:
        self._tower, self._device, self._precision = tower, device, precision
        self._linears: dict[str, Callable[[Tensor], Tensor]] = {}  # The networks for all sides share them.

    def constant(self, values: Array) -> Tensor:
        return torch.tensor(values, dtype=self._precision, device=self._device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)

    def linear(self, name: str) -> Callable[[Tensor], Tensor]:
        if name not in self._linears:
            weight, bias = map(self.constant, self._tower.linear(name))
            self._linears[name] = partial(functional.linear, weight=weight, bias=bias)
        return self._linears[name]

    def standardise(self, values: Tensor, epsilon: float) -> Tensor:
        return functional.layer_norm(values, values.shape[-1:], eps=epsilon)

    def gelu(self, values: Tensor) -> Tensor:
        return functional.gelu(values, approximate="tanh")

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)

    def where(self, condition: Tensor, yes: Tensor | float, no: Tensor | float) -> Tensor:
        return torch.where(condition, yes, no)

    def largest(self, values: Tensor, count: int) -> Tensor:
        return values.topk(count, sorted=False).indices

    def unit(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors.float(), dim=-1)
