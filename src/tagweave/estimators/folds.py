"""Folds that keep related examples together, and spread each label's positives and negatives evenly."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from tagweave.arrays import Array, Sparse

_BALANCED_GROUPS = 1000  # Chance balances the groups after these.
_GIANT_PAGE = 200  # Images; a longer page or folder is a collection, and its images are not about one thing.
_LOGO_PAGES = 10  # An image on more pages than this does not tie them together.
_LEAST_TO_SPLIT = 3


def assign_folds(y: Array, groups: Array | None = None, count: int = 5) -> Array:
    """A fold from 0 to `count - 1` for each row of `y` (n, K), which holds 1, 0 or NaN. A group stays in one fold."""
    group_of = np.unique(np.arange(len(y)) if groups is None else groups, return_inverse=True)[1]
    members = sp.csr_array(
        (np.ones(len(y), np.float32), (group_of, np.arange(len(y)))), (group_of.max(initial=0) + 1, len(y))
    )
    verdicts = np.c_[y == 1, y == 0, np.ones(len(y), bool)]
    shares = members @ verdicts.astype(np.float32) / np.maximum(verdicts.sum(axis=0, dtype=np.float32), 1)
    order = np.random.default_rng(0).permutation(len(shares))
    order = order[np.argsort(-shares.max(axis=1)[order], kind="stable")]  # Groups that hold most of a label go first.
    folds = np.empty(len(shares), int)
    folds[order] = np.arange(len(order)) % count
    filled = np.zeros((count, shares.shape[1]))
    for group in order[:_BALANCED_GROUPS]:
        folds[group] = np.argmin(filled @ shares[group])
        filled[folds[group]] += shares[group]
    return np.asarray(folds[group_of])


def least_crowded_pages(shown: Sparse, images: Array) -> tuple[Array, Array]:
    """The page with the fewest images for each of `images` that is on one, and that image's place among them."""
    pairs = shown[:, images].tocoo()
    order = np.lexsort((np.diff(shown.indptr)[pairs.row], pairs.col))
    first = order[np.diff(pairs.col[order], prepend=-1) > 0]
    return pairs.row[first], pairs.col[first]


def page_groups(shown: Sparse, nodes: Array, y: Array, copies: Array | None = None) -> Array:
    """A group for each of the labelled `nodes`, so that a page and its images are held out together.

    `shown` is CSR, pages by images; pages are numbered after the images. `y` has a row for each node. `copies`
    (one number an image, or a node) ties near-duplicates, or the pages of a host. A group that holds so much that
    nothing could be learnt without it is broken up: first into single pages, then into images with their copies.
    """
    pages, images = shown.shape
    is_image = nodes < images
    pairs = shown[:, nodes[is_image]].tocoo()
    crowds = np.diff(shown.indptr)
    row, page = np.flatnonzero(is_image)[pairs.col], pairs.row
    usable = (crowds[page] <= _GIANT_PAGE) & (np.bincount(row, minlength=len(nodes))[row] <= _LOGO_PAGES)
    row = np.r_[row[usable], np.flatnonzero(~is_image)]
    page = np.r_[page[usable], nodes[~is_image] - images]
    own_page = nodes - images
    least_crowded, place = least_crowded_pages(shown, nodes[is_image])
    own_page[np.flatnonzero(is_image)[place]] = least_crowded

    originals = np.arange(len(nodes))
    if copies is not None:
        for kind in is_image, ~is_image & (nodes < len(copies)):
            _, first, which = np.unique(copies[nodes[kind]], return_index=True, return_inverse=True)
            originals[kind] = np.flatnonzero(kind)[first[which]]

    def connect(ties: Array) -> Array:
        ends = np.r_[row[ties], np.arange(len(nodes))], np.r_[page[ties] + len(nodes), originals]
        graph = sp.coo_array((np.ones(len(ends[0])), ends), (len(nodes) + pages,) * 2)
        return np.asarray(connected_components(graph, directed=False)[1][: len(nodes)])

    ties = np.ones(len(row), bool)
    for spared in page == own_page[row], False:
        dominant = _in_dominant_group(connect(ties), y)
        ties &= spared | ~dominant[row]
        originals[dominant & ~is_image] = np.flatnonzero(dominant & ~is_image)
    return connect(ties)


def _in_dominant_group(groups: Array, y: Array) -> Array:
    """Rows whose group holds over half of all rows, or every positive or every negative of a label."""
    dominant = np.bincount(groups) > len(groups) / 2
    for column in y.T:
        for value in 0, 1:
            holders = groups[column == value]
            if len(holders) >= _LEAST_TO_SPLIT and holders.min() == holders.max():
                dominant[holders[0]] = True
    return np.asarray(dominant[groups])
