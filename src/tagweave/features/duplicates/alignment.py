"""Whether two thumbnails show one picture, once they are laid over each other (after Lucas and Kanade 1981).

Each axis may be stretched and shifted. Detail is scaled by the contrast around it, so brightness makes no difference,
and a watermark counts for no more than the cells that it covers.
"""

from typing import NamedTuple

import numpy as np

from tagweave.arrays import Array, Singles

_BLURS = 2.0, 1.5, 1.5, 1.0, 1.0, 0.7, 0.7  # In cells, a step each: coarse shapes first.
_NOISE = 1.0  # In grey levels.
_MOST_CELLS = 0.8
_MOST_ZOOM, _MOST_SHIFT = 1.7, 0.4


class Overlay(NamedTuple):
    """The second thumbnail's cell at x, from -1 to 1, lies on the first at `scale * x + shift`. Both are (n, 2)."""

    scale: Singles
    shift: Singles

    def reversed(self) -> "Overlay":
        return Overlay(np.reciprocal(self.scale), -self.shift / self.scale)


def align(first: Singles, second: Singles, scale: Singles) -> Overlay:
    """Gauss-Newton steps from a guess of the scale, with weights that give way where the two differ."""
    at, overlay = _centres(first.shape[1]), Overlay(scale, np.zeros_like(scale))
    for blur in _BLURS:
        moved, fixed, inside, difference = _compared(first, second, overlay, blur)
        down, across = (slope * (len(at) / 4) for slope in np.gradient(moved + fixed, axis=(1, 2)))
        design = np.stack([down * at[:, None], across * at, down, across], axis=1).reshape(len(moved), 4, -1)
        weighted = design * (inside / (1 + 5 * difference) ** 2).reshape(len(moved), 1, -1)
        normal = weighted @ design.swapaxes(1, 2) + np.eye(4, dtype=np.float32)
        step = np.linalg.solve(normal, weighted @ (fixed - moved).reshape(len(moved), -1, 1))[..., 0].clip(-0.1, 0.1)
        scale, shift = overlay.scale * (1 + step[:, :2]), overlay.shift + overlay.scale * step[:, 2:]
        overlay = Overlay(scale.clip(1 / _MOST_ZOOM, _MOST_ZOOM), shift.clip(-_MOST_SHIFT, _MOST_SHIFT))
    return overlay


def mismatch(first: Singles, second: Singles, overlay: Overlay) -> Singles:
    """The median difference of their detail: 0 if none, 1 if unrelated. An empty ground has no say."""
    moved, fixed, inside, difference = (part.reshape(len(first), -1) for part in _compared(first, second, overlay, 0.6))
    weights = inside * (moved**2 + fixed**2) + 1e-9
    return np.asarray(np.quantile(difference, 0.5, axis=1, weights=weights, method="inverted_cdf"))


def colour_difference(first: Singles, second: Singles, overlay: Overlay) -> Singles:
    """Of two colour thumbnails (n, 2, side, side), in levels, in most cells, beyond a change of brightness."""
    planes = [_laid_over(first[:, plane] - 128, overlay) for plane in range(2)]
    moved, covered = np.hstack([plane[0] for plane in planes]), planes[0][1]
    fixed, inside = second.reshape(moved.shape) - 128, np.tile(_cells(covered), (1, 2, 1))
    gain = (_mean(moved * fixed, inside) / (_mean(moved**2, inside) + 1e-6)).clip(1 / 2, 2)
    errors, weights = (part.reshape(len(first), -1) for part in (np.abs(gain[:, None, None] * moved - fixed), inside))
    return np.asarray(np.quantile(errors, _MOST_CELLS, axis=1, weights=weights + 1e-9, method="inverted_cdf"))


def _compared(first: Singles, second: Singles, overlay: Overlay, blur: float) -> tuple[Singles, ...]:
    """The detail of each, the cells that both cover, and their difference around each cell."""
    moved, covered = _laid_over(first, overlay)
    fine, coarse = _smoothing(covered, blur), _smoothing(covered, 2 * blur)

    def detail(cells: Singles) -> Singles:
        band = _applied(fine, cells) - _applied(coarse, cells)
        return np.asarray(band / np.sqrt(_applied(coarse, band**2) + _NOISE**2))

    moved, fixed = detail(moved), detail(second)
    difference = _applied(coarse, (moved - fixed) ** 2) / (_applied(coarse, moved**2 + fixed**2) + 1e-6)
    return moved, fixed, _cells(covered), difference


def _laid_over(first: Singles, overlay: Overlay) -> tuple[Singles, Singles]:
    """The first on the second's cells, by Lanczos's kernel, and the rows and columns that it covers."""
    side = first.shape[1]
    places = overlay.scale[..., None] * _centres(side) + overlay.shift[..., None]
    distances = ((places[..., None].clip(-1, 1) - _centres(side)) * (side / 2)).clip(-2, 2)
    weights = np.sinc(distances) * np.sinc(distances / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    return _applied(weights, first), (np.abs(places) < 1 - 0.5 / side).astype(np.float32)


def _smoothing(covered: Singles, blur: float) -> Singles:
    cells = np.arange(covered.shape[-1], dtype=np.float32)
    weights = np.exp(-np.minimum(((cells[:, None] - cells) / blur) ** 2 / 2, 30)) * covered[..., None, :]
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _applied(weights: Singles, cells: Singles) -> Singles:
    """`weights` (n, 2, side, side) mix the rows, and then the columns."""
    return np.asarray(weights[:, 0] @ cells @ weights[:, 1].swapaxes(1, 2))


def _cells(covered: Singles) -> Singles:
    return np.asarray(covered[:, 0, :, None] * covered[:, 1, None, :])


def _mean(values: Array, weights: Array) -> Singles:
    return np.asarray(np.einsum("nij,nij->n", values, weights) / (weights.sum(axis=(1, 2)) + 1e-6))


def _centres(side: int) -> Singles:
    return np.asarray((np.arange(side, dtype=np.float32) + 0.5) * (2 / side) - 1)
