"""SigLIP's network as an OpenVINO graph, for one shape of input."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tagweave.arrays import Array
from tagweave.features.encoder.cpu.quantisation import TOP_CODE, Int8Linear
from tagweave.features.encoder.cpu.silent_openvino import openvino
from tagweave.features.encoder.siglip.network import SiglipNetwork
from tagweave.features.encoder.siglip.tower import Linear, Tower
from tagweave.features.encoder.spec import EncoderSpec

ops = openvino.opset13


class Node:
    """A value in the graph, with the methods of a PyTorch tensor that the network uses."""

    def __init__(self, output: Any) -> None:
        self.output = output if isinstance(output, openvino.Output) else output.output(0)
        self.shape = tuple(self.output.get_shape())

    def __add__(self, other: "Node | float") -> "Node":
        return Node(ops.add(self.output, _output(other)))

    def __mul__(self, other: "Node | float") -> "Node":
        return Node(ops.multiply(self.output, _output(other)))

    def __truediv__(self, other: "Node | float") -> "Node":
        return Node(ops.divide(self.output, _output(other)))

    def __gt__(self, other: "Node | float") -> "Node":
        return Node(ops.greater(self.output, _output(other)))

    def __rsub__(self, other: float) -> "Node":
        return Node(ops.subtract(_output(other), self.output))

    def __matmul__(self, other: "Node") -> "Node":
        return Node(ops.matmul(self.output, other.output, False, False))

    def eq(self, other: "Node") -> "Node":
        return Node(ops.equal(self.output, other.output))

    def reshape(self, *shape: int) -> "Node":
        return Node(ops.reshape(self.output, shape, False))

    def unsqueeze(self, axis: int) -> "Node":
        return self.reshape(*self.shape[:axis], 1, *self.shape[axis:])

    def transpose(self, one: int, other: int) -> "Node":
        order = [{one: other, other: one}.get(axis, axis) for axis in range(len(self.shape))]
        return Node(ops.transpose(self.output, order))

    def narrow(self, axis: int, start: int, length: int) -> "Node":
        return Node(ops.slice(self.output, [start], [start + length], [1], [axis]))

    def chunk(self, count: int, axis: int) -> list["Node"]:
        return list(map(Node, ops.split(self.output, axis, count).outputs()))

    def type_as(self, other: "Node") -> "Node":
        return Node(ops.convert(self.output, other.output.get_element_type()))

    def sum(self, axis: int, keepdim: bool) -> "Node":
        return Node(ops.reduce_sum(self.output, axis, keepdim))

    def mean(self, axis: int) -> "Node":
        return Node(ops.reduce_mean(self.output, axis))

    def amin(self, axis: int) -> "Node":
        return Node(ops.reduce_min(self.output, axis))

    def argmin(self, axis: int, keepdim: bool) -> "Node":
        assert keepdim
        return Node(ops.topk(self.output, 1, axis, "min", "value", stable=True).output(1))

    def softmax(self, axis: int) -> "Node":
        return Node(ops.softmax(self.output, axis))

    def log(self) -> "Node":
        return Node(ops.log(self.output))

    def clamp(self, min: float) -> "Node":
        return Node(ops.maximum(self.output, _output(min)))


class GraphBackend:
    """The layers in `integers` run in int8. `inputs` gains what each linear layer is given."""

    def __init__(self, tower: Tower, integers: Mapping[str, Int8Linear]) -> None:
        self._tower, self._integers = tower, integers
        self.inputs: dict[str, Node] = {}

    def constant(self, values: Array) -> Node:
        return Node(ops.constant(np.array(values, order="C")))

    def arange(self, count: int) -> Node:
        return self.constant(np.arange(count, dtype=np.int32))

    def linear(self, name: str) -> Callable[[Node], Node]:
        def apply(values: Node) -> Node:
            self.inputs[name] = values
            if name in self._integers:
                return self._int8_product(self._integers[name], values)
            return self._product(self._tower.linear(name), values)

        return apply

    def standardise(self, values: Node, epsilon: float) -> Node:
        return Node(ops.mvn(values.output, [len(values.shape) - 1], True, epsilon, "inside_sqrt"))

    def gelu(self, values: Node) -> Node:
        # The exact GELU is faster here than SigLIP's tanh form, and differs by far less than an integer's step.
        return Node(ops.gelu(values.output, "erf" if self._integers else "tanh"))

    def attend(self, query: Node, key: Node, value: Node, bias: Node | None) -> Node:
        inputs = map(_output, (query, key, value, 0.0 if bias is None else bias, 1.0))
        return Node(ops.scaled_dot_product_attention(*inputs))

    def where(self, condition: Node, yes: Node | float, no: Node | float) -> Node:
        return Node(ops.select(condition.output, _output(yes), _output(no)))

    def largest(self, values: Node, count: int) -> Node:
        return Node(ops.topk(values.output, count, len(values.shape) - 1, "max", "none").output(1))

    def unit(self, vectors: Node) -> Node:
        return vectors / Node(ops.reduce_l2(vectors.output, len(vectors.shape) - 1, True)).clamp(min=1e-12)

    def _product(self, layer: Linear, values: Node) -> Node:
        weight, bias = map(self.constant, layer)
        return Node(ops.matmul(values.output, weight.output, False, True)) + bias

    def _int8_product(self, layer: Int8Linear, values: Node) -> Node:
        """OpenVINO recognises the rounding and the scaled codes, and runs their product on integers."""
        low, high = _output(0), _output(TOP_CODE)
        spread = values * self.constant(layer.gain) + self.constant(layer.zero)
        inputs = Node(ops.fake_quantize(spread.output, low, high, low, high, TOP_CODE + 1))
        # Processors that need narrow weights lack VNNI. There, only OpenVINO's convolution is faster on integers.
        is_convolution = layer.bits < 8
        codes, unit = (array[..., None, None] if is_convolution else array for array in (layer.codes, layer.unit))
        weight = self.constant(codes).type_as(values) * self.constant(unit)
        if not is_convolution:
            return Node(ops.matmul(inputs.output, weight.output, False, True)) + self.constant(layer.bias)
        # Not in one dimension, for which OpenVINO 2026.5 gives wrong results.
        rows = inputs.transpose(1, 2).unsqueeze(2)
        product = Node(ops.convolution(rows.output, weight.output, [1, 1], [0, 0], [0, 0], [1, 1]))
        product += self.constant(layer.bias[:, None, None])
        return product.reshape(values.shape[0], -1, values.shape[1]).transpose(1, 2)


def siglip_model(
    tower: Tower, spec: EncoderSpec, integers: Mapping[str, Int8Linear], shape: tuple[int, ...], observed: Any = ()
) -> Any:
    """Its outputs are the vectors, then the inputs of the `observed` linear layers."""
    pixels, backend = ops.parameter(list(shape), np.uint8), GraphBackend(tower, integers)
    views = SiglipNetwork(backend, tower, spec, shape[1])(Node(pixels))
    return openvino.Model([node.output for node in (views, *(backend.inputs[name] for name in observed))], [pixels])


def _output(value: Node | float) -> Any:
    return value.output if isinstance(value, Node) else ops.constant(np.float32(value)).output(0)
