"""Edited copies: watermarked, cropped, brightened or reshaped. Vectors propose pairs, and thumbnails decide."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tagweave.arrays import Array
from tagweave.features.duplicates import Bytes, Indices, Vectors, thumbnails
from tagweave.features.duplicates.alignment import align, colour_difference, mismatch
from tagweave.progress import task
from tagweave.workspace.store import Workspace

_NEIGHBOURS = 4
_LEAST_COSINE = 0.75
_MOST_MISMATCH = 0.015
_MOST_COLOUR_DIFFERENCE = 7
# With more even ground than this, a picture is a graphic or a cut-out, where one other word or shade makes another.
_MOST_EVEN = 0.3
_IMAGES_COMPARED_WHOLE = 20_000
_IMAGES_A_CLUSTER, _CLUSTERS_AN_IMAGE = 1000, 3
_PAIRS_AT_ONCE = 256
_COSINES_AT_ONCE = 1 << 24


def best_copies(workspace: Workspace, image_ids: Array) -> NDArray[np.bool_]:
    """Which of these distinct images to keep: of each picture's copies, the one with most pixels."""
    images = workspace.catalog.images.select("width", "height", "group").collect()[image_ids]
    sizes = images.select("width", "height").to_numpy().astype(float)
    largest_first = np.argsort(-sizes.prod(axis=1), kind="stable")
    rows = largest_first[np.unique(images["group"].to_numpy()[largest_first], return_index=True)[1]]
    kept, ids = np.zeros(len(image_ids), bool), image_ids[rows]
    if len(ids):
        kept[rows] = originals(workspace.vectors.signatures(ids), workspace.vectors.matrix()[ids], sizes[rows])
    return kept


def originals(signatures: Bytes, vectors: Vectors, sizes: Array) -> NDArray[np.bool_]:
    """An image is dropped only for one within two matches of it, so a long series of small changes does not chain."""
    count, pixels = len(signatures), sizes.prod(axis=1)
    kept, tried = np.ones(count, bool), np.empty(0, np.int64)
    asking = kept.copy()
    while asking.any():  # Those whose nearest neighbours were their own copies may have more.
        pairs = np.setdiff1d(_near_pairs(vectors, np.flatnonzero(kept), asking), tried)
        tried = np.concatenate([tried, pairs])
        first, second = np.divmod(pairs, count)
        is_match = _are_copies(signatures, sizes, first, second)
        asking = _drop_copies(kept, first[is_match], second[is_match], pixels, vectors)
    return kept


def _drop_copies(kept: Array, first: Indices, second: Indices, pixels: Array, vectors: Vectors) -> Array:
    """Returns the images that took another's place. Of equal sizes, the original is most like the others."""
    ends, others = np.concatenate([first, second]), np.concatenate([second, first])
    cosines = np.vecdot(vectors[ends].astype(np.float32), vectors[others])
    matches = csr_array((cosines, (ends, others)), shape=(len(kept),) * 2)
    reach, matched, has_won = (matches + matches @ matches).tocsr(), np.unique(ends), np.zeros(len(kept), bool)
    for image in matched[np.lexsort((-matches.sum(axis=1)[matched], -pixels[matched]))]:
        if kept[image]:
            copies = reach.indices[reach.indptr[image] : reach.indptr[image + 1]]
            has_won[image] = True
            kept[copies[~has_won[copies]]] = False
    return has_won


def _are_copies(signatures: Bytes, sizes: Array, first: Indices, second: Indices) -> NDArray[np.bool_]:
    found = np.zeros(len(first), bool)
    with task("Comparing copies", len(first), "pairs") as advance:
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            a, b = first[start : start + _PAIRS_AT_ONCE], second[start : start + _PAIRS_AT_ONCE]
            is_copy = found[start : start + len(a)]
            is_open = np.minimum(_even_share(signatures[a]), _even_share(signatures[b])) <= _MOST_EVEN
            as_cropped = _scale_of_a_crop(sizes[a], sizes[b])
            # Another shape comes from stretching, or from cutting.
            for scale, may in (np.ones_like(as_cropped), is_open), (as_cropped, np.ptp(as_cropped, axis=1) > 0.05):
                if len(at := np.flatnonzero(is_open & may & ~is_copy)):
                    is_copy[at] = _match(signatures[a[at]], signatures[b[at]], scale[at])
            advance(len(a))
    return found


def _match(first: Bytes, second: Bytes, scale: Array) -> Array:
    (a, colours_a), (b, colours_b) = ([part.astype(np.float32) for part in thumbnails(s)] for s in (first, second))
    overlay = align(a, b, scale)
    is_alike = np.minimum(mismatch(a, b, overlay), mismatch(b, a, overlay.reversed())) <= _MOST_MISMATCH
    return np.asarray(is_alike & (colour_difference(colours_a, colours_b, overlay) <= _MOST_COLOUR_DIFFERENCE))


def _scale_of_a_crop(first: Array, second: Array) -> Array:
    """Down and across, if the longer picture was cut to the shape of the other."""
    shape_a, shape_b = first[:, 0] / first[:, 1], second[:, 0] / second[:, 1]
    is_wide = np.where(np.abs(np.log(shape_a)) > np.abs(np.log(shape_b)), shape_a, shape_b) > 1
    ratio = (shape_b / shape_a).clip(1 / 2, 2)
    return np.column_stack([np.where(is_wide, 1, 1 / ratio), np.where(is_wide, ratio, 1)]).astype(np.float32)


def _even_share(signatures: Bytes) -> Array:
    grey = thumbnails(signatures)[0]
    return np.asarray(np.maximum(*((np.diff(grey, axis=axis) == 0).mean(axis=(1, 2)) for axis in (1, 2))))


def _near_pairs(vectors: Vectors, images: Indices, asking: Array) -> Indices:
    """Each of the `asking` images with its nearest among `images`, as `lower * count + higher`."""
    pairs = [np.empty(0, np.int64)]
    for members in _clusters(vectors, images):
        others, rows = vectors[members].astype(np.float32), np.flatnonzero(asking[members])
        count, step = min(_NEIGHBOURS + 1, len(members)), max(_COSINES_AT_ONCE // len(members), 1)
        for part in (rows[start : start + step] for start in range(0, len(rows), step)):
            cosines = others[part] @ others.T
            nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
            a, b = members[part, None], members[nearest]
            is_near = (np.take_along_axis(cosines, nearest, 1) >= _LEAST_COSINE) & (a != b)
            pairs.append((np.minimum(a, b) * len(vectors) + np.maximum(a, b))[is_near])
    return np.concatenate(pairs)


def _clusters(vectors: Vectors, images: Indices) -> Iterator[Indices]:
    """Overlapping parts, in which an image is likely to meet its copies."""
    if len(images) <= _IMAGES_COMPARED_WHOLE:
        yield images
        return
    from sklearn.cluster import MiniBatchKMeans

    count = max(len(images) // _IMAGES_A_CLUSTER, _CLUSTERS_AN_IMAGE)
    sample = np.random.default_rng(0).permutation(images)[: 50 * count]
    means = MiniBatchKMeans(count, n_init=1, random_state=0).fit(vectors[sample].astype(np.float32))
    parts = np.array_split(images, -(-len(images) * max(count, vectors.shape[1]) // _COSINES_AT_ONCE))
    distances = (means.transform(vectors[part].astype(np.float32)) for part in parts)
    homes = np.concatenate([np.argsort(each, axis=1)[:, :_CLUSTERS_AN_IMAGE] for each in distances]).ravel()
    order = np.argsort(homes, kind="stable")
    yield from np.split(images[order // _CLUSTERS_AN_IMAGE], np.flatnonzero(np.diff(homes[order])) + 1)
