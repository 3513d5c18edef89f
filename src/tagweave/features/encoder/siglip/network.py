"""SigLIP's vision tower, with its own pooling head run on the whole picture and on each window."""

from collections.abc import Callable

import numpy as np

from tagweave.features.encoder.siglip.backend import Backend, Tensor
from tagweave.features.encoder.siglip.merging import merge_plan, merge_tokens
from tagweave.features.encoder.siglip.tower import FC1, FC2, OUT, PATCHES, QKV, SCORER, VALUES, Tower
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.features.encoder.windows import window_masks

_EXCLUDED = -1e4  # A logit that softmax ignores and float16 can hold.


class SiglipNetwork:
    """uint8 (n, side, side, 3) to unit vectors (n, views, d). Only an encoder that reads names has windows."""

    def __init__(self, backend: Backend, tower: Tower, spec: EncoderSpec, side: int) -> None:
        self._backend, self._tower, self._grid = backend, tower, side // tower.patch
        self._gain, self._offset = (
            backend.constant(np.tile(values, tower.patch**2)) for values in (tower.pixel_gain, tower.pixel_offset)
        )
        self._embed, self._positions = backend.linear(PATCHES), backend.constant(tower.positions(self._grid))
        merges = merge_plan(len(tower.layers), self._grid**2) if spec.is_fast else {}
        self._layers = [
            _Layer(backend, tower, name, merges.get(depth), follows_merge=depth > min(merges, default=depth))
            for depth, name in enumerate(tower.layers)
        ]
        self._last_norm, self._pooling = _norm(backend, tower, "post_layernorm"), _Pooling(backend, tower)
        masks = [np.ones(self._grid**2), *(window_masks(self._grid) if spec.has_text else ())]
        self._views = backend.constant(np.array(masks, np.float32).T[None])

    def __call__(self, pixels: Tensor) -> Tensor:
        count, grid, patch = pixels.shape[0], self._grid, self._tower.patch
        pixels = pixels.narrow(1, 0, grid * patch).narrow(2, 0, grid * patch)
        pixels = pixels.reshape(count, grid, patch, grid, 3 * patch).transpose(2, 3).reshape(count, grid**2, -1)
        tokens = self._embed(pixels.type_as(self._gain) * self._gain + self._offset) + self._positions
        patches = self._views  # For each token and view, how many of the view's patches the token stands for.
        for layer in self._layers:
            tokens, patches = layer(tokens, patches)
        bias = self._backend.where(patches > 0.5, patches.clamp(min=1).log(), _EXCLUDED).transpose(1, 2)
        return self._backend.unit(self._pooling(self._last_norm(tokens), bias))


class _Layer:
    """One transformer layer, which may merge its tokens down to `keep` between the attention and the MLP."""

    def __init__(self, backend: Backend, tower: Tower, name: str, keep: int | None, follows_merge: bool) -> None:
        self._backend, self._heads, self._keep, self._follows_merge = backend, tower.heads, keep, follows_merge
        self._norm, self._mlp = _norm(backend, tower, f"{name}.layer_norm1"), _mlp(backend, tower, name, "layer_norm2")
        self._qkv, self._out = backend.linear(f"{name}.{QKV}"), backend.linear(f"{name}.{OUT}")

    def __call__(self, tokens: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        projected = self._qkv(self._norm(tokens))
        query, key, value = (_by_head(part, self._heads) for part in projected.chunk(3, 2))
        # A merged token draws the attention of all its patches.
        bias = patches.narrow(2, 0, 1).transpose(1, 2).unsqueeze(1).log() if self._follows_merge else None
        tokens = tokens + self._out(_joined(self._backend.attend(query, key, value, bias)))
        if self._keep:
            tokens, patches = merge_tokens(self._backend, tokens, patches, query, key, self._keep)
        return tokens + self._mlp(tokens), patches


class _Pooling:
    """The head's attention, for many views at once."""

    def __init__(self, backend: Backend, tower: Tower) -> None:
        self._heads, self._mlp = tower.heads, _mlp(backend, tower, "head", "layernorm")
        self._scorer, self._values, self._out = map(backend.linear, (SCORER, VALUES, "head.attention.out_proj"))

    def __call__(self, tokens: Tensor, bias: Tensor) -> Tensor:
        """`bias` (n, views, tokens) is added to the logits of each view."""
        logits = self._scorer(tokens).transpose(1, 2).unsqueeze(2) + bias.unsqueeze(1)
        pooled = self._out(_joined(logits.softmax(3) @ _by_head(self._values(tokens), self._heads)))
        return pooled + self._mlp(pooled)


def _norm(backend: Backend, tower: Tower, name: str) -> Callable[[Tensor], Tensor]:
    weight, bias = map(backend.constant, tower.linear(name))
    return lambda values: backend.standardise(values, tower.epsilon) * weight + bias


def _mlp(backend: Backend, tower: Tower, name: str, norm: str) -> Callable[[Tensor], Tensor]:
    normalise = _norm(backend, tower, f"{name}.{norm}")
    first, second = backend.linear(f"{name}.{FC1}"), backend.linear(f"{name}.{FC2}")
    return lambda values: second(backend.gelu(first(normalise(values))))


def _by_head(values: Tensor, heads: int) -> Tensor:
    return values.reshape(*values.shape[:2], heads, -1).transpose(1, 2)


def _joined(by_head: Tensor) -> Tensor:
    return by_head.transpose(1, 2).reshape(by_head.shape[0], by_head.shape[2], -1)
