"""Token merging: tokens that say the same thing become one, so later layers have less to do.

After Bolya et al., "Token Merging: Your ViT But Faster", ICLR 2023, with another choice of pairs.
"""

from tagweave.features.encoder.siglip.backend import Backend, Tensor

# Of 196 tokens, those left after so many of 12 layers. Earlier merges cost far more accuracy for the time saved.
_TOKENS, _LAYERS, _MERGES = 196, 12, {5: 164, 7: 132, 9: 100}

_NEVER = 1e4


def merge_plan(layers: int, tokens: int) -> dict[int, int]:
    """By a layer's index, the tokens left after it."""
    return {round(layers * done / _LAYERS) - 1: round(tokens * left / _TOKENS) for done, left in _MERGES.items()}


def merge_tokens(
    backend: Backend, tokens: Tensor, patches: Tensor, query: Tensor, key: Tensor, keep: int
) -> tuple[Tensor, Tensor]:
    """Merge `tokens` (n, t, d) into `keep` averages, and add up their rows of `patches` (n, t, views).

    The first view is the whole picture. The scaled `query` and `key` (n, heads, t, size) are the layer's own.
    """
    _, count, width = tokens.shape
    sizes = patches.narrow(2, 0, 1).transpose(1, 2)
    importance = _attention_received(query, key, sizes) + sizes / 2
    shapes = backend.standardise(tokens, 1e-5)
    distance = 1 - shapes @ (shapes / width).transpose(1, 2)
    own, other = importance.transpose(1, 2), importance
    harm = distance * (own / (own + other) * other)  # Ward's criterion, in an order that float16 can hold.
    # A token may only join a more important one. Those that would be missed most stay.
    kept = backend.largest(backend.where(other > own, harm, _NEVER).amin(2), keep)
    is_itself = kept.unsqueeze(2).eq(backend.arange(count))
    harm = backend.where(is_itself, -_NEVER, is_itself.type_as(harm) @ harm)
    members = harm.argmin(1, keepdim=True).eq(backend.arange(keep).unsqueeze(1)).type_as(patches)
    merged_patches = members @ patches
    return (members * sizes / merged_patches.narrow(2, 0, 1)) @ tokens, merged_patches


def _attention_received(query: Tensor, key: Tensor, sizes: Tensor) -> Tensor:
    """The attention that the average query pays to each token, (n, 1, t). A typical patch gets 1."""
    total = sizes.sum(2, keepdim=True)
    average = (sizes / total).unsqueeze(1) @ query
    return (average @ key.transpose(2, 3) + sizes.log().unsqueeze(1)).softmax(3).mean(1) * total
