"""The 16 windows of a picture, and their compressed form."""

import numpy as np
from numpy.typing import NDArray

WINDOWS_A_SIDE = 4
WINDOWS = WINDOWS_A_SIDE**2
_WINDOW_SHARE = 5 / 14

# The 16 levels lie closer near zero, where most values are, and still reach the few large ones.
_BEND = 2.5
_LEVELS = (np.sinh((np.arange(16) - 7.5) / 8 * _BEND) / np.sinh(_BEND)).astype(np.float32)
_LEVEL_PAIRS = np.stack([np.repeat(_LEVELS, 16), np.tile(_LEVELS, 16)], axis=1)


def window_masks(grid: int) -> NDArray[np.bool_]:
    """Which of the `grid` x `grid` patches each window covers, (16, grid * grid). On 14 x 14, a window is 5 x 5."""
    side = max(1, round(grid * _WINDOW_SHARE))
    starts = np.linspace(0, grid - side, WINDOWS_A_SIDE).round()[:, None]
    covers = (starts <= np.arange(grid)) & (np.arange(grid) < starts + side)
    masks: NDArray[np.bool_] = covers[:, None, :, None] & covers[None, :, None, :]
    return masks.reshape(WINDOWS, -1)


def pack_windows(windows: NDArray[np.float32], vectors: NDArray[np.float16]) -> NDArray[np.uint8]:
    """(n, 16, d) to (n, 8 d + 32) bytes: each window's difference from the picture's vector, in 4 bits a value."""
    differences = windows - vectors[:, None]
    if differences.shape[2] % 2:
        differences = np.pad(differences, ((0, 0), (0, 0), (0, 1)))
    reach = np.maximum(np.abs(differences).max(axis=2, keepdims=True), 1e-4).astype("<f2")
    bent = np.arcsinh(differences / reach * np.float32(np.sinh(_BEND)))
    codes = np.clip(bent * (8 / _BEND) + 8, 0, 15).astype(np.uint8)
    pairs = codes[..., 0::2] << 4 | codes[..., 1::2]
    return np.concatenate([reach.view(np.uint8), pairs], axis=2).reshape(len(vectors), -1)


def unpack_windows(packed: NDArray[np.uint8], vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """The windows' unit vectors, (n, 16, d), from their bytes (n, B) and the pictures' vectors (n, d)."""
    count, dimensions = vectors.shape
    rows = packed.reshape(count, WINDOWS, packed.shape[1] // WINDOWS)
    pairs = rows[..., 2:]
    windows = _LEVEL_PAIRS.take(pairs, axis=0).reshape(count, WINDOWS, 2 * pairs.shape[2])[..., :dimensions]
    windows *= np.ascontiguousarray(rows[..., :2]).view("<f2").astype(np.float32)
    windows += vectors.astype(np.float32)[:, None]
    windows /= np.sqrt(np.einsum("nwd,nwd->nw", windows, windows))[..., None]
    return windows
