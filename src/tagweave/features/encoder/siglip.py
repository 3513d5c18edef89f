"""SigLIP's vision tower, with its own pooling head run on the whole picture and on each window."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tagweave.features.encoder.merging import merge_tokens
from tagweave.features.encoder.windows import window_masks

_EXCLUDED = -1e4  # A logit that softmax ignores and float16 can hold.


class SiglipViews(nn.Module):
    """Normalised pixels (n, 3, height, width) to (n, 17, d). `merges` maps a layer to the tokens left after it."""

    windows: Tensor

    def __init__(self, backbone: Any, merges: Mapping[int, int]) -> None:
        super().__init__()
        self.embeddings, self.last_norm = backbone.embeddings, backbone.post_layernorm
        self.blocks = nn.ModuleList(
            Layer(layer, merges.get(depth), follows_merge=depth > min(merges, default=depth))
            for depth, layer in enumerate(backbone.encoder.layers)
        )
        self.pooling = _Pooling(backbone.head)
        masks = torch.from_numpy(window_masks(backbone.config.image_size // backbone.config.patch_size))
        self.register_buffer("windows", torch.cat([torch.ones_like(masks[:1]), masks]).T[None].float())

    def forward(self, values: Tensor) -> Tensor:
        tokens = self.embeddings(values)
        # For each token and view, how many of the view's patches the token stands for.
        patches = self.windows
        for block in self.blocks:
            tokens, patches = block(tokens, patches)
        bias = torch.where(patches > 0.5, patches.clamp(min=1).log(), _EXCLUDED).transpose(1, 2)
        views: Tensor = self.pooling(self.last_norm(tokens), bias)
        return views


class Layer(nn.Module):
    """One transformer layer, which may merge its tokens down to `keep` between the attention and the MLP."""

    def __init__(self, layer: Any, keep: int | None, follows_merge: bool) -> None:
        super().__init__()
        attention, self.keep, self.follows_merge = layer.self_attn, keep, follows_merge
        self.head_shape = attention.num_heads, attention.head_dim
        self.norm1, self.norm2, self.activation = layer.layer_norm1, layer.layer_norm2, layer.mlp.activation_fn
        self.query, self.key, self.value = attention.q_proj, attention.k_proj, attention.v_proj
        self.out, self.fc1, self.fc2 = attention.out_proj, layer.mlp.fc1, layer.mlp.fc2
        for parameter in self.query.parameters():  # Scaled once here, not for each picture.
            parameter.data = parameter.data * attention.head_dim**-0.5

    def forward(self, tokens: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        normal = self.norm1(tokens)
        query, key, value = (
            torch.unflatten(project(normal), 2, self.head_shape).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        # A merged token draws the attention of all its patches.
        bias = patches[:, None, None, :, 0].log() if self.follows_merge else None
        attended = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        if self.keep:
            tokens, patches = merge_tokens(tokens, patches, query, key, self.keep)
        return tokens + self.fc2(self.activation(self.fc1(self.norm2(tokens)))), patches


class _Pooling(nn.Module):
    """The head's attention for many views at once. Its query is a constant, so it is folded into the keys."""

    scorer: Tensor

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.head, self.heads = head, head.attention.num_heads
        query_weight, key_weight, _ = head.attention.in_proj_weight.detach().chunk(3)
        query = functional.linear(head.probe[0, 0], query_weight, head.attention.in_proj_bias.chunk(3)[0]).detach()
        scorer = (query[:, None] * key_weight).unflatten(0, (self.heads, -1)).sum(1)
        self.register_buffer("scorer", scorer * head.attention.head_dim**-0.5)

    def forward(self, tokens: Tensor, bias: Tensor) -> Tensor:
        """`bias` (n, views, tokens) is added to the logits of each view."""
        attention = self.head.attention
        values = functional.linear(tokens, attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2])
        logits = functional.linear(tokens, self.scorer).transpose(1, 2)[:, :, None] + bias[:, None]
        pooled = logits.softmax(-1) @ torch.unflatten(values, 2, (self.heads, -1)).transpose(1, 2)
        pooled = attention.out_proj(pooled.transpose(1, 2).flatten(2))
        views: Tensor = pooled + self.head.mlp(self.head.layernorm(pooled))
        return views
