"""A made-up web of sites with topics, of any size, for timing and testing the solver."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

PAPER_PAGES, PAPER_IMAGES, PAPER_LABELS = 83_000, 211_000, 2_000
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class SyntheticWeb:
    X: np.ndarray
    y: np.ndarray  # (images, labels): 1, 0, or NaN where the truth is hidden.
    truth: np.ndarray
    graph: sp.csr_array


def synthetic_web(
    scale: float, seed: int = 0, labels: int = 20, dimensions: int = 600, known: int = 0, file: Path | None = None
) -> SyntheticWeb:
    """`scale` 1 is the paper's size. Most links stay within a site. With `file`, `X` is written there and mapped."""
    random = np.random.default_rng(seed)
    pages, images = int(PAPER_PAGES * scale), int(PAPER_IMAGES * scale)
    sizes = np.ceil(8 * (1 + random.pareto(1.3, pages))).astype(int).clip(max=pages // 10 + 1)
    ends = np.minimum(np.cumsum(sizes), pages)
    site = np.searchsorted(ends, np.arange(pages), "right")
    first, size = np.r_[0, ends][site], np.diff(ends, prepend=0)[site]

    source = random.integers(pages, size=5 * pages)
    popular = random.random(len(source)) ** 3  # Early pages, of a site and of the web, draw most links.
    stays = random.random(len(source)) < 0.85
    target = np.where(stays, first[source] + size[source] * popular, pages * popular).astype(int)
    source, target = source[source != target], target[source != target]
    home = random.integers(pages, size=images)
    edges = np.r_[source, home] + images, np.r_[target + images, np.arange(images)]
    graph = sp.csr_array((np.repeat([1.0, 2.0], [len(source), images]), edges), (images + pages,) * 2)

    def flips(rows: int, chance: float) -> np.ndarray:
        return random.random((rows, labels), np.float32) < chance

    truth = (flips(site[-1] + 1, 0.45)[site] ^ flips(pages, 0.08))[home] ^ flips(images, 0.07)
    y = np.full(truth.shape, np.nan, np.float32)
    shown = random.choice(images, known or max(int(PAPER_LABELS * scale), 200), replace=False)
    y[shown] = truth[shown]

    shape = images, dimensions
    X = np.empty(shape, np.float32) if file is None else np.lib.format.open_memmap(file, "w+", np.float32, shape)
    looks = random.normal(0, 2.2 / dimensions**0.5, (labels, dimensions)).astype(np.float32)
    spectrum = (7 * np.arange(1, dimensions + 1, dtype=np.float32)) ** -0.5
    for start in range(0, images, _ROWS_AT_ONCE):
        rows = truth[start : start + _ROWS_AT_ONCE] - np.float32(0.5)
        noise = random.standard_normal((len(rows), dimensions), np.float32)
        X[start : start + len(rows)] = (noise + rows @ looks) * spectrum
    return SyntheticWeb(X if file is None else np.load(file, mmap_mode="r"), y, truth, graph)
