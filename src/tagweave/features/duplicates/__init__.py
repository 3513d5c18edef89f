"""Near-duplicates: the same picture resized or recompressed.

A signature is a tiny thumbnail. Resizing and compression move every cell of it by a few grey levels, while another
word in a dialog moves a few cells by many. So two images match if their *largest* difference is small, which tells
apart what the bit counts of perceptual hashes cannot.
"""

import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array, Singles
from tagweave.sources.pictures.formats import EXTENT

if TYPE_CHECKING:
    from PIL.Image import Image

    from tagweave.execution.scattering import StoredRows

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]
Signatures: TypeAlias = "Bytes | StoredRows"
Vectors = NDArray[np.floating[Any]]

_GREY_SIDE, _COLOUR_SIDE = 24, 6
_SIZE = slice(0, 4)
_GREY = slice(_SIZE.stop, _SIZE.stop + _GREY_SIDE**2)
_COLOUR = slice(_GREY.stop, _GREY.stop + 2 * _COLOUR_SIDE**2)
SIGNATURE_BYTES = _COLOUR.stop

_MAX_BRIGHTNESS_SHIFT = 4
_MAX_COLOUR_SHIFT = 6
_FULL_CONTRAST = 48
_MIN_COSINE = 0.8

_GRIDS = 10
_CELL_WIDTH = 8.0
_NEIGHBOURS = 8
_MAX_OUTLINE_DISTANCE = 4.0
_LOYALTY = 0.6  # Two copies share their artefacts, so another leader must be clearly nearer.
_CROWD = 200
_MAX_ROUNDS = 32
_BATCH = 8192


def signature(image: "Image") -> bytes:
    """`SIGNATURE_BYTES` bytes: the size, a 24 x 24 grey thumbnail and a 6 x 6 one of the colours."""
    from PIL.Image import Resampling

    small = image.resize((_GREY_SIDE, _GREY_SIDE), Resampling.BILINEAR, image.info.get(EXTENT)).convert("YCbCr")
    _, blue, red = small.resize((_COLOUR_SIDE, _COLOUR_SIDE), Resampling.BOX).split()
    size = struct.pack("<HH", *(min(side, 0xFFFF) for side in image.size))
    return size + small.getchannel("Y").tobytes() + blue.tobytes() + red.tobytes()


def thumbnails(signatures: Bytes) -> tuple[Bytes, Bytes]:
    """The grey ones (n, 24, 24), and those of blue and red (n, 2, 6, 6)."""
    grey, colour = signatures[:, _GREY], signatures[:, _COLOUR]
    return grey.reshape(-1, _GREY_SIDE, _GREY_SIDE), colour.reshape(-1, 2, _COLOUR_SIDE, _COLOUR_SIDE)


def duplicate_groups(signatures: Signatures, vectors: Vectors | None) -> Indices:
    """For each image, the lowest index in its group.

    Every member matches the group's leader, a large image, so a series of small changes cannot chain distinct pictures.
    """
    count = len(signatures)
    if count < 2:
        return np.arange(count)
    pixels = np.concatenate([_sizes(signatures[rows]).prod(axis=1) for rows in _batches(count)])
    leader_of = group_leaders(signatures, vectors, pixels)
    lowest = np.full(count, count)
    np.minimum.at(lowest, leader_of, np.arange(count))
    return lowest[leader_of]


def group_leaders(signatures: Signatures, vectors: Vectors | None, pixels: Array) -> Indices:
    """For each image, the one in its group with most `pixels`. Without `vectors`, nearly flat images stay alone."""
    first, second = _matching_pairs(signatures, vectors)
    leader_of = _leaders(signatures, vectors, first, second, pixels)
    _move_to_nearest_leader(leader_of, signatures, vectors, first, second, pixels)
    return leader_of


def with_pairs(groups: Indices, first: Indices, second: Indices) -> Indices:
    """The groups after each of the `first` images has joined the `second`."""
    if not len(first):
        return groups
    component = _components(groups[first], groups[second], len(groups))[groups]
    return np.unique(component, return_index=True)[1][np.unique(component, return_inverse=True)[1]]


def _leaders(
    signatures: Signatures, vectors: Vectors | None, first: Indices, second: Indices, pixels: Array
) -> Indices:
    leader_of, placed = np.arange(len(signatures)), np.zeros(len(signatures), bool)
    for _ in range(_MAX_ROUNDS):
        if not len(first):
            break
        members, leaders = _component_leaders(first, second, pixels)
        joins = _distances(signatures, vectors, members, leaders) <= 1
        leader_of[members[joins]] = leaders[joins]
        placed[members[joins]] = placed[leaders] = True
        left = ~(placed[first] | placed[second])
        first, second = first[left], second[left]
    return leader_of


def _move_to_nearest_leader(
    leader_of: Indices, signatures: Signatures, vectors: Vectors | None, a: Indices, b: Indices, pixels: Array
) -> None:
    """A small copy of one dialog also matches the similar dialogs, and may have joined one of those first."""
    members, leaders = np.concatenate([a, b]), np.concatenate([b, a])
    is_choice = (leader_of[members] != members) & (leader_of[leaders] == leaders) & (leader_of[members] != leaders)
    is_choice &= pixels[leaders] >= pixels[leader_of[members]]
    members, leaders = members[is_choice], leaders[is_choice]
    members, leaders = np.tile(members, 2), np.concatenate([leader_of[members], leaders])
    distances = _distances(signatures, vectors, members, leaders)
    distances[: len(members) // 2] *= _LOYALTY
    nearest_first = np.argsort(distances, kind="stable")
    moved, best = np.unique(members[nearest_first], return_index=True)
    leader_of[moved] = leaders[nearest_first[best]]


def _sizes(signatures: Bytes) -> Singles:
    return np.ascontiguousarray(signatures[:, _SIZE]).view("<u2").astype(np.float32).clip(1)


def _distances(signatures: Signatures, vectors: Vectors | None, first: Indices, second: Indices) -> Singles:
    """At most 1 for a pair that matches."""
    distances = np.empty(len(first), np.float32)
    for rows in _batches(len(first)):
        a, b = first[rows], second[rows]
        part, contrast = _thumbnail_distances(signatures[a], signatures[b])
        # Fine textures all blur to the same flat thumbnail; the encoder still sees that they differ.
        unsure = np.flatnonzero((part <= 1) & (contrast < _FULL_CONTRAST))
        if vectors is not None:
            pairs = (vectors[side[unsure]].astype(np.float32) for side in (a, b))
            unsure = unsure[np.einsum("ij,ij->i", *pairs) < _MIN_COSINE]
        part[unsure] = np.inf
        distances[rows] = part
    return distances


def _thumbnail_distances(a: Bytes, b: Bytes) -> tuple[Singles, Bytes]:
    """The largest difference as a share of what is allowed, and the contrast of the flatter thumbnail."""
    size_a, size_b = _sizes(a), _sizes(b)
    shortest = np.minimum(size_a, size_b).min(axis=1)
    stretch = np.abs(np.log(size_a[:, 0] * size_b[:, 1] / (size_a[:, 1] * size_b[:, 0])))
    difference = a.astype(np.int16) - b
    grey = difference[:, _GREY]
    shift = grey.sum(axis=1, dtype=np.int32) / _GREY_SIDE**2
    largest = np.maximum(grey.max(axis=1) - shift, shift - grey.min(axis=1))
    # A cell of a small image averages few pixels, so it is noisier, unless the image is flat.
    contrast = np.minimum(np.ptp(a[:, _GREY], axis=1), np.ptp(b[:, _GREY], axis=1))
    allowed = 2.5 + np.minimum(600 / shortest, 8) * np.minimum(contrast / _FULL_CONTRAST, 1)
    is_comparable = (
        (stretch <= 0.01 + 1.5 / shortest)
        & (np.abs(shift) <= np.minimum(allowed, _MAX_BRIGHTNESS_SHIFT))
        & (np.abs(difference[:, _COLOUR]).max(axis=1) <= np.minimum(allowed, _MAX_COLOUR_SHIFT))
    )
    return np.where(is_comparable, largest / allowed, np.inf).astype(np.float32), contrast


def _matching_pairs(signatures: Signatures, vectors: Vectors | None) -> tuple[Indices, Indices]:
    count = len(signatures)
    found = [np.empty(0, np.int64)]
    component, is_crowded = np.arange(count), np.zeros(count, bool)
    for first, second in _candidates(_outlines(signatures)):
        # A banner that a crawl holds a million times over would otherwise be checked a hundred million times.
        is_needed = (component[first] != component[second]) | ~is_crowded[first]
        pairs = np.unique(np.minimum(first, second)[is_needed] * count + np.maximum(first, second)[is_needed])
        pairs = pairs[~np.isin(pairs, np.concatenate(found), assume_unique=True)]
        found.append(pairs[_distances(signatures, vectors, *np.divmod(pairs, count)) <= 1])
        if len(found[-1]):
            first, second = np.divmod(found[-1], count)
            component = _components(component[first], component[second], count)[component]
            is_crowded = np.bincount(component)[component] > _CROWD
    return np.divmod(np.concatenate(found), count)


def _outlines(signatures: Signatures) -> Singles:
    """The coarsest cosine waves of each thumbnail, its mean colour and its shape, all in about grey levels."""
    waves = np.cos(np.outer(np.arange(4), np.arange(_GREY_SIDE) + 0.5) * np.pi / _GREY_SIDE)
    waves /= np.sqrt(_GREY_SIDE * (waves**2).sum(axis=1, keepdims=True))
    weights = np.zeros((SIGNATURE_BYTES, 19), np.float32)
    weights[_GREY, :16] = np.kron(waves, waves).T
    weights[:, 0] /= 2  # Compression shifts brightness more than any detail.
    weights[_COLOUR, 16:18] = np.repeat(np.eye(2), _COLOUR_SIDE**2, axis=0) / (2 * _COLOUR_SIDE**2)
    outlines = np.empty((len(signatures), weights.shape[1]), np.float32)
    for rows in _batches(len(outlines)):
        sizes = _sizes(batch := signatures[rows])
        outlines[rows] = batch.astype(np.float32) @ weights
        outlines[rows, -1] = 30 * np.log(sizes[:, 0] / sizes[:, 1])
    return outlines


def _candidates(outlines: Singles) -> Iterator[tuple[Indices, Indices]]:
    """Pairs with close outlines: neighbours in the same cell of any of several randomly shifted grids."""
    random = np.random.default_rng(0)
    count, width = outlines.shape
    for _ in range(_GRIDS):
        offsets = random.random(width, np.float32)
        factors = random.integers(2**62, size=width)
        direction = random.standard_normal(width, np.float32) / width
        keys = np.empty(count, np.int64)
        for rows in _batches(count):
            part = outlines[rows] / _CELL_WIDTH + offsets
            cell = np.floor(part)
            place_in_cell = (((part - cell) @ direction).clip(-1, 1) + 1) * (2**19 - 1)
            keys[rows] = (cell.astype(np.int64) @ factors) << 20 | place_in_cell.astype(np.int64)
        order = np.argsort(keys, kind="stable")
        cells = keys[order] >> 20
        pairs = [np.empty((2, 0), np.int64)]
        for gap in range(1, _NEIGHBOURS + 1):
            at = np.flatnonzero(cells[gap:] == cells[:-gap])
            for rows in _batches(len(at)):
                first, second = order[at[rows]], order[at[rows] + gap]
                difference = outlines[first] - outlines[second]
                close = np.einsum("ij,ij->i", difference, difference) <= _MAX_OUTLINE_DISTANCE**2
                pairs.append(np.stack([first[close], second[close]]))
        first, second = np.hstack(pairs)
        yield first, second


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH) for start in range(0, count, _BATCH))


def _components(first: Indices, second: Indices, count: int) -> Indices:
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def _component_leaders(first: Indices, second: Indices, pixels: Array) -> tuple[Indices, Indices]:
    """The images in any pair, and for each the largest image that pairs connect it to."""
    members, position = np.unique(np.concatenate([first, second]), return_inverse=True)
    component = _components(position[: len(first)], position[len(first) :], len(members))
    largest_first = np.argsort(-pixels[members], kind="stable")
    _, leader_at = np.unique(component[largest_first], return_index=True)
    return members, members[largest_first[leader_at]][component]
