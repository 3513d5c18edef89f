"""Token merging: tokens that say the same thing become one, so later layers have less to do.

After Bolya et al., "Token Merging: Your ViT But Faster", ICLR 2023, with another choice of pairs.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Of 196 tokens, those left after each of these layers. Earlier merges cost far more accuracy for the time saved.
FAST_MERGES = {4: 164, 6: 132, 8: 100}

_NEVER = 1e4


def merge_tokens(tokens: Tensor, patches: Tensor, query: Tensor, key: Tensor, keep: int) -> tuple[Tensor, Tensor]:
    """Merge `tokens` (n, t, d) into `keep` averages, and add up their rows of `patches` (n, t, views).

    The first view is the whole picture. The scaled `query` and `key` (n, heads, t, size) are the layer's own.
    """
    sizes = patches[:, None, :, 0]
    importance = _attention_received(query, key, sizes) + sizes / 2
    shapes = functional.layer_norm(tokens, (int(tokens.shape[2]),))
    distance = 1 - shapes @ (shapes / int(tokens.shape[2])).transpose(1, 2)
    own, other = importance.transpose(1, 2), importance
    harm = distance * (own / (own + other) * other)  # Ward's criterion, in an order that float16 can hold.
    # A token may only join a more important one. Those that would be missed most stay.
    kept = torch.where(other > own, harm, _NEVER).amin(2).topk(keep, sorted=False).indices[:, :, None]
    is_itself = kept == torch.arange(int(tokens.shape[1]), device=tokens.device)
    harm = torch.where(is_itself, -_NEVER, is_itself.to(harm.dtype) @ harm)
    members = harm.argmin(1, keepdim=True) == torch.arange(keep, device=tokens.device)[:, None]
    merged_patches = members.to(patches.dtype) @ patches
    return (members * sizes / merged_patches[:, :, :1]) @ tokens, merged_patches


def _attention_received(query: Tensor, key: Tensor, sizes: Tensor) -> Tensor:
    """The attention that the average query pays to each token, (n, 1, t). A typical patch gets 1."""
    total = sizes.sum(2, keepdim=True)
    average = (sizes / total)[:, None] @ query
    return (average @ key.transpose(2, 3) + sizes.log()[:, None]).softmax(3).mean(1) * total
