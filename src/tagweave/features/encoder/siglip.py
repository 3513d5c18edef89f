"""SigLIP's vision tower, with its own pooling head run on the whole picture and on each window."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tagweave.features.encoder.windows import window_masks

_EXCLUDED = -1e4  # A logit that softmax ignores and float16 can hold.


class SiglipViews(nn.Module):
    """Normalised pixels (n, 3, height, width) to (n, 17, d)."""

    outside: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone
        self.pooling = _Pooling(backbone.head)
        masks = torch.from_numpy(window_masks(backbone.config.image_size // backbone.config.patch_size))
        self.register_buffer("outside", _EXCLUDED * ~torch.cat([torch.ones_like(masks[:1]), masks]))

    def forward(self, values: Tensor) -> Tensor:
        tokens = self.backbone.embeddings(values)
        for layer in self.backbone.encoder.layers:
            tokens = layer(tokens, None)
        views: Tensor = self.pooling(self.backbone.post_layernorm(tokens), self.outside[None])
        return views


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
