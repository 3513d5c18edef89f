"""How far verdicts agree within a page or a host: their intraclass correlation."""

import numpy as np
from scipy.sparse import csr_array

from tagweave.arrays import Array


def deviations(y: Array) -> tuple[Array, Array, Array]:
    """Each label's share of yeses, each verdict less that, and where there is one."""
    is_known = (~np.isnan(y)).astype(float)
    share = np.nansum(y, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    return share, np.nan_to_num(y - share), is_known


def agreement(members: csr_array, y: Array, alike: Array) -> tuple[Array, Array]:
    """(K,) each: the correlation's numerator and denominator. `members` is examples by pages, or by hosts.

    Examples with one number in `alike` agree anyway, so they make no pair.
    """
    (share, errors, is_known), cells = deviations(y), members.tocoo()
    _, part_of = np.unique(np.c_[cells.col, alike[cells.row]], axis=0, return_inverse=True)
    parts = csr_array((cells.data, (part_of, cells.row)), (part_of.max(initial=0) + 1, len(y)))
    products, pairs = (((members.T @ x) ** 2).sum(axis=0) - ((parts @ x) ** 2).sum(axis=0) for x in (errors, is_known))
    return products, pairs * share * (1 - share)
