"""int8 for the matrix products of SigLIP's layers.

Each input channel gets its own step and zero point, which are folded into the weights and the bias. The product
itself is then a plain uint8 x int8 one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagweave.arrays import Array, Singles
from tagweave.features.encoder.siglip.tower import FC1, FC2, OUT, QKV, Linear, Tower

TOP_CODE = 255
_GELU_MINIMUM = -0.17
# Other pictures reach further than the calibration pictures do.
_HEADROOM = 1.4
# A few MLP channels fire a hundred times harder than the rest, on a token that the model uses as scratch space.
_MASSIVE, _SPARE_CHANNELS = 6.0, 64


class Int8Linear(NamedTuple):
    """An input's code is `input * gain + zero`, and the weights for those codes are `codes * unit`."""

    gain: Singles
    zero: Singles
    codes: NDArray[np.int8]
    unit: Singles
    bias: Singles
    bits: Array


class _Grid(NamedTuple):
    """For each input channel: the value of one code, the code of 0, and the average value."""

    step: Singles
    zero: Singles
    mean: Singles


def product_names(tower: Tower) -> list[str]:
    return [f"{layer}.{name}" for layer in tower.layers for name in (QKV, OUT, FC1, FC2)]


def quantise(tower: Tower, ranges: Mapping[str, Singles], bits: int) -> dict[str, Int8Linear]:
    """`ranges` has the lowest, highest and mean value of each input channel of the `product_names`."""
    integers: dict[str, Int8Linear] = {}
    for layer in tower.layers:
        names = [f"{layer}.{name}" for name in (QKV, OUT, FC1)]
        products = {name: (tower.linear(name), _centred_grid(*ranges[name])) for name in names}
        if layer != tower.layers[0]:  # On integers, that layer's last product would cause half of all the error.
            first, second = f"{layer}.{FC1}", f"{layer}.{FC2}"
            (fc1, fc1_grid), fc2, grid = products[first], tower.linear(second), _gelu_grid(*ranges[second][1:])
            copies = _channel_copies(grid.step * np.linalg.norm(fc2.weight, axis=0))
            source = np.repeat(np.arange(len(copies)), copies)
            products[first] = Linear(fc1.weight[source], fc1.bias[source]), fc1_grid
            shared = np.divide(fc2.weight, copies, dtype=np.float32).take(source, axis=1)
            products[second] = Linear(shared, fc2.bias), _Grid(*(values[source] for values in grid))
        integers |= {name: _int8_linear(linear, grid, bits) for name, (linear, grid) in products.items()}
    return integers


def _centred_grid(low: Singles, high: Singles, mean: Singles) -> _Grid:
    step = _HEADROOM * np.maximum(high - low, np.median(high - low)) / TOP_CODE
    return _Grid(step, ((TOP_CODE - (high + low) / step) / 2).round(), mean)


def _gelu_grid(high: Singles, mean: Singles) -> _Grid:
    spans = high.clip(0) - _GELU_MINIMUM
    # A channel is silent until its subject turns up, so each gets the room of a loud one. The rarer loud
    # channels are, the further an unseen picture may reach.
    loud = float(np.quantile(spans, 0.99))
    step = np.maximum(_HEADROOM * spans, loud * max(loud / float(np.median(spans)) / 3, 1)) / TOP_CODE
    # Most outputs are 0, which must have a code of its own, or thousands of equal errors add up.
    return _Grid(step, np.ceil(-_GELU_MINIMUM / step), mean)


def _channel_copies(force: Singles) -> Array:
    """How many copies share each channel's work. Alone, a massive one would take all the precision of the weights.

    Zhao et al., "Improving Neural Network Quantization without Retraining using Outlier Channel Splitting", 2019.
    """
    copies = np.ones(len(force), int)
    if force.max() > _MASSIVE * np.quantile(force, 0.99):
        for _ in range(_SPARE_CHANNELS):
            copies[(force / copies).argmax()] += 1
    return copies


def _int8_linear(layer: Linear, grid: _Grid, bits: int) -> Int8Linear:
    scaled = layer.weight * grid.step
    unit = np.abs(scaled).max(axis=1, keepdims=True).clip(1e-20) / (2 ** (bits - 1) - 1)
    codes = np.rint(scaled / unit)
    # The average input gives the exact output, whatever rounding did to the weights.
    bias = layer.bias + layer.weight @ grid.mean - codes @ (grid.mean / grid.step + grid.zero) * unit[:, 0]
    return Int8Linear(np.reciprocal(grid.step), grid.zero, codes.astype(np.int8), unit, bias, np.array(bits))
