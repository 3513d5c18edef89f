"""The vision tower's sizes and weights, as NumPy arrays."""

from typing import NamedTuple

import numpy as np

from tagweave.arrays import Singles
from tagweave.errors import InputError
from tagweave.features.encoder.checkpoint import Checkpoint, Tensors

PATCHES, SCORER, VALUES = "embeddings.patch_embedding", "head.scorer", "head.values"
QKV, OUT, FC1, FC2 = "self_attn.qkv", "self_attn.out_proj", "mlp.fc1", "mlp.fc2"
_SCRATCH_LENGTH = 1.2  # Times the median.


class Linear(NamedTuple):
    weight: Singles  # (outputs, inputs)
    bias: Singles


class Tower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.vision_settings()
        if config["hidden_act"] != "gelu_pytorch_tanh":
            raise InputError(f"The encoder in {checkpoint.folder} has an activation that SigLIP does not use.")
        self.width: int = config["hidden_size"]
        self.heads: int = config["num_attention_heads"]
        self.patch: int = config["patch_size"]
        self.grid: int = config["image_size"] // self.patch
        self.epsilon: float = config["layer_norm_eps"]
        self.layers = [f"encoder.layers.{depth}" for depth in range(config["num_hidden_layers"])]
        self.pixel_gain, self.pixel_offset = checkpoint.pixel_scaling()
        self._tensors = Tensors(checkpoint)
        self._prefix = "" if "head.probe" in self._tensors else "vision_model."  # A tower saved alone has none.

    def get(self, name: str) -> Singles:
        return self._tensors.get(self._prefix + name)

    def linear(self, name: str) -> Linear:
        """Besides the checkpoint's own, the few that are folded from several of them."""
        if name.endswith(QKV):
            query, key, value = (self.linear(f"{name.removesuffix('qkv')}{part}_proj") for part in "qkv")
            return Linear(*(np.concatenate([q * self._scale, k, v]) for q, k, v in zip(query, key, value, strict=True)))
        if name in (SCORER, VALUES):
            weights, biases = (np.split(self.get(f"head.attention.in_proj_{part}"), 3) for part in Linear._fields)
            if name == VALUES:
                return Linear(weights[2], biases[2])
            # The head's query is a constant, so it is folded into the keys. Their bias cancels in the softmax.
            probe = (weights[0] @ self.get("head.probe")[0, 0] + biases[0]) * self._scale
            scorer = (probe[:, None] * weights[1]).reshape(self.heads, -1, self.width).sum(axis=1)
            return Linear(scorer, np.zeros(self.heads, np.float32))
        weight = self.get(f"{name}.weight")
        if name == PATCHES:
            weight = weight.transpose(0, 2, 3, 1).reshape(self.width, -1)
        return Linear(weight, self.get(f"{name}.bias"))

    def positions(self, grid: int) -> Singles:
        """(grid * grid, width). A coarser grid takes the nearest of the model's own: blends of them work far worse.

        SigLIP uses the tokens at a few places as scratch space, and fails without them. Their vectors are the longest.
        """
        own = self.get("embeddings.position_embedding.weight")
        if grid == self.grid:
            return own
        rows = ((np.arange(grid) + 1 / 2) * self.grid / grid).astype(int)
        chosen, lengths = (rows[:, None] * self.grid + rows).ravel(), np.linalg.norm(own, axis=1)
        is_scratch = lengths > _SCRATCH_LENGTH * np.median(lengths)
        for place in np.setdiff1d(np.flatnonzero(is_scratch), chosen):
            distances = np.hypot(*(np.divmod(chosen, self.grid) - np.c_[list(divmod(place, self.grid))]))
            chosen[np.where(is_scratch[chosen], np.inf, distances).argmin()] = place
        return np.asarray(own[chosen], np.float32)

    @property
    def _scale(self) -> np.float32:
        return np.float32((self.width // self.heads) ** -0.5)
