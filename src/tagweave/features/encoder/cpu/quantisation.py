"""int8 for the matrix products of SigLIP's layers.

Each input channel gets its own step and zero point, which are folded into the weights and the bias. The product
itself is then a plain uint8 x int8 one.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tagweave.features.encoder.siglip import Layer

_CENTRED_PRODUCTS = "query", "key", "value", "out", "fc1"
_TOP_CODE = 255
_GELU_MINIMUM = -0.17
# Other pictures reach further than the calibration pictures do.
_HEADROOM = 1.4
# A few MLP channels fire a hundred times harder than the rest, on a token that the model uses as scratch space.
_MASSIVE, _SPARE_CHANNELS = 6.0, 64


class _Grid(NamedTuple):
    """For each input channel: the value of one code, the code of 0, and the average value."""

    step: Tensor
    zero: Tensor
    mean: Tensor


def quantise(network: nn.Module, pixels: Tensor, weight_bits: int) -> None:
    """Replace the layers' products by integer ones, whose inputs have the ranges that `pixels` give them."""
    blocks: list[Any] = [module for module in network.modules() if isinstance(module, Layer)]
    for block in blocks:
        for name in (*_CENTRED_PRODUCTS, "fc2"):
            setattr(block, name, _Observed(getattr(block, name)))
    for batch in torch.split(pixels, 4):
        network(batch)
    for block in blocks:
        # The exact GELU is faster in OpenVINO than SigLIP's tanh form, and differs by far less than one step.
        block.activation = nn.GELU()
        if block is blocks[0]:  # On integers, this one product would cause half of all the error.
            block.fc2 = block.fc2.linear
        else:
            _quantise_mlp_output(block, weight_bits)
        for name in _CENTRED_PRODUCTS:
            seen = getattr(block, name)
            setattr(block, name, _Int8Linear(seen.weight, seen.bias, seen.centred_grid(), weight_bits))


def _quantise_mlp_output(block: Any, weight_bits: int) -> None:
    fc1, fc2 = block.fc1, block.fc2
    grid = fc2.gelu_grid()
    copies = _channel_copies(grid.step * fc2.weight.norm(dim=0))
    source = torch.repeat_interleave(copies)
    fc1.weight, fc1.bias = fc1.weight[source], fc1.bias[source]
    grid = _Grid(*(values[source] for values in grid))
    block.fc2 = _Int8Linear((fc2.weight / copies)[:, source], fc2.bias, grid, weight_bits)


class _Observed(nn.Module):
    """A linear layer that notes the range and the mean of each input channel."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear, self.weight, self.bias = linear, linear.weight.detach(), linear.bias.detach()
        self._batches: list[Tensor] = []

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, 1)
        self._batches.append(torch.stack([rows.amin(0), rows.amax(0), rows.mean(0)]))
        return functional.linear(values, self.weight, self.bias)

    def _statistics(self) -> tuple[Tensor, Tensor, Tensor]:
        lows, highs, means = torch.stack(self._batches).unbind(1)
        return lows.amin(0), highs.amax(0), means.mean(0)

    def centred_grid(self) -> _Grid:
        low, high, mean = self._statistics()
        step = _HEADROOM * (high - low).maximum((high - low).median()) / _TOP_CODE
        return _Grid(step, ((_TOP_CODE - (high + low) / step) / 2).round(), mean)

    def gelu_grid(self) -> _Grid:
        _, high, mean = self._statistics()
        spans = high.clamp(min=0) - _GELU_MINIMUM
        # A channel is silent until its subject turns up, so each gets the room of a loud one. The rarer loud
        # channels are, the further an unseen picture may reach.
        loud = spans.quantile(0.99)
        step = (_HEADROOM * spans).maximum(loud * (loud / spans.median() / 3).clamp(min=1)) / _TOP_CODE
        # Most outputs are 0, which must have a code of its own, or thousands of equal errors add up.
        return _Grid(step, (-_GELU_MINIMUM / step).ceil(), mean)


def _channel_copies(force: Tensor) -> Tensor:
    """How many copies share each channel's work. Alone, a massive one would take all the precision of the weights.

    Zhao et al., "Improving Neural Network Quantization without Retraining using Outlier Channel Splitting", 2019.
    """
    copies = torch.ones_like(force, dtype=torch.long)
    if force.max() > _MASSIVE * force.quantile(0.99):
        for _ in range(_SPARE_CHANNELS):
            copies[(force / copies).argmax()] += 1
    return copies


class _Int8Linear(nn.Module):
    gain: Tensor
    zero: Tensor
    codes: Tensor
    unit: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, grid: _Grid, weight_bits: int) -> None:
        super().__init__()
        scaled = weight * grid.step
        unit = scaled.abs().amax(1, keepdim=True).clamp(min=1e-20) / (2 ** (weight_bits - 1) - 1)
        codes = (scaled / unit).round()
        # The average input gives the exact output, whatever rounding did to the weights.
        self.register_buffer("bias", bias + weight @ grid.mean - (codes * unit) @ (grid.mean / grid.step + grid.zero))
        # Processors that need narrow weights lack VNNI. There, only OpenVINO's convolution is faster on integers.
        self.is_convolution = weight_bits < 8
        self.register_buffer("gain", 1 / grid.step)
        self.register_buffer("zero", grid.zero)
        for name, values in {"codes": codes.to(torch.int8), "unit": unit}.items():
            self.register_buffer(name, values[..., None, None] if self.is_convolution else values)

    def forward(self, values: Tensor) -> Tensor:
        # OpenVINO recognises the rounding and the scaled codes, and runs their product on integers.
        inputs = torch.fake_quantize_per_tensor_affine(values * self.gain + self.zero, 1.0, 0, 0, _TOP_CODE)
        weight = self.codes.float() * self.unit
        if not self.is_convolution:
            return functional.linear(inputs, weight, self.bias)
        # Not conv1d, for which OpenVINO 2026.5 gives wrong results.
        return functional.conv2d(inputs.transpose(1, 2)[:, :, None], weight, self.bias).flatten(2).transpose(1, 2)
