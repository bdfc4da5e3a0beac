"""Builds an int8 .tflite network as TensorFlow's converter would, from float layers and calibration inputs.

Each layer is computed in float as it is added, which gives its range. Weights are symmetric and per-channel.
Tensors that TensorFlow Lite requires to share a scale share one range, so scales are settled only at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from bench.tflite_writer import Tensor, Writer

Reals = NDArray[np.float32]


@dataclass(eq=False)
class Range:
    low: float
    high: float
    is_settled: bool = False
    """By an operator with a fixed output scale, or by a concatenation. A concatenation then requantizes."""
    merged_into: "Range | None" = None

    def grid(self) -> tuple[float, int]:
        shared = self.shared()
        scale = max(shared.high - shared.low, 1e-6) / 255
        return scale, round(-128 - shared.low / scale)

    def shared(self) -> "Range":
        return self.merged_into.shared() if self.merged_into else self


@dataclass(eq=False)
class Value:
    samples: Reals
    """Its value for each calibration input, along the batch axis."""
    range: Range

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, *self.samples.shape[1:])


@dataclass
class Layer:
    kind: str
    inputs: list[Value]
    output: Value
    integers: Sequence[ArrayLike] = ()
    """Constant int32 operands, which follow the inputs."""
    options: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    parameters: tuple[Reals, Reals] | None = None
    """Weights with the output channels first, and a bias."""


def measured(samples: Reals) -> Value:
    return Value(samples, Range(min(float(samples.min()), 0), max(float(samples.max()), 0)))


def probabilities(samples: Reals) -> Value:
    return Value(samples, Range(0, 255 / 256, is_settled=True))


def windows(x: Reals, size: int, stride: int) -> Reals:
    """[N, H, W, C, size, size]"""
    return sliding_window_view(x, (size, size), axis=(1, 2))[:, ::stride, ::stride]  # type: ignore[call-overload,no-any-return]


def margins(amount: int) -> list[tuple[int, int]]:
    return [(0, 0), (amount, amount), (amount, amount), (0, 0)]


def convolve(x: Reals, weights: Reals, stride: int, padding: int) -> Reals:
    """Weights are [O, H, W, C]."""
    patches = windows(np.pad(x, margins(padding)), weights.shape[1], stride)
    return np.tensordot(patches, weights, ([4, 5, 3], [1, 2, 3]))


class Network:
    """Tensors are NHWC. Each method adds operators and returns their result."""

    def __init__(self, samples: Reals) -> None:
        self.input = measured(samples)
        self.constants: list[Value] = []
        self.layers: list[Layer] = []

    def add_layer(self, layer: Layer) -> Value:
        self.layers.append(layer)
        return layer.output

    def move(
        self,
        kind: str,
        x: Value,
        samples: Reals,
        *integers: ArrayLike,
        options: str | None = None,
        **fields: Any,
    ) -> Value:
        return self.add_layer(Layer(kind, [x], Value(samples, x.range), integers, options, fields))

    def constant(self, values: ArrayLike) -> Value:
        self.constants.append(measured(np.asarray(values, np.float32)))
        return self.constants[-1]

    def pad(self, x: Value, amount: int) -> Value:
        return self.move("PAD", x, np.pad(x.samples, margins(amount)), margins(amount))

    def conv(self, x: Value, weights: Reals, bias: Reals, stride: int = 1, relu: bool = False) -> Value:
        """Padded as PyTorch does, which with a stride is not SAME and so takes an operator of its own."""
        padding = weights.shape[1] // 2
        y = convolve(x.samples, weights, stride, padding) + bias
        fields = {
            "padding": schema.Padding.SAME if stride == 1 else schema.Padding.VALID,
            "strideH": stride,
            "strideW": stride,
            "fusedActivationFunction": int(relu),
        }
        x = self.pad(x, padding) if stride > 1 and padding > 0 else x
        output = measured(np.maximum(y, 0) if relu else y)
        return self.add_layer(Layer("CONV_2D", [x], output, (), "Conv2D", fields, (weights, bias)))

    def fully_connected(self, x: Value, weights: Reals, bias: Reals) -> Value:
        output = measured(x.samples @ weights.T + bias)
        return self.add_layer(
            Layer("FULLY_CONNECTED", [x], output, (), "FullyConnected", {}, (weights, bias))
        )

    def max_pool(self, x: Value, size: int, stride: int) -> Value:
        """With a stride it pads with 0, which is right after a ReLU."""
        padded = np.pad(x.samples, margins(size // 2), constant_values=-np.inf)
        return self.move(
            "MAX_POOL_2D",
            self.pad(x, size // 2) if stride > 1 else x,
            windows(padded, size, stride).max((4, 5)),
            options="Pool2D",
            padding=schema.Padding.SAME if stride == 1 else schema.Padding.VALID,
            strideH=stride,
            strideW=stride,
            filterHeight=size,
            filterWidth=size,
        )

    def global_mean(self, x: Value) -> Value:
        return self.add_layer(Layer("MEAN", [x], measured(x.samples.mean((1, 2))), [[1, 2]], "Reducer"))

    def binary(self, name: str, a: Value, b: Value, relu: bool = False) -> Value:
        """`name` is Add, Sub or Mul."""
        y = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}[name](a.samples, b.samples)
        output = measured(np.maximum(y, 0) if relu else y)
        return self.add_layer(
            Layer(name.upper(), [a, b], output, (), name, {"fusedActivationFunction": int(relu)})
        )

    def logistic(self, x: Value) -> Value:
        return self.add_layer(Layer("LOGISTIC", [x], probabilities(0.5 + 0.5 * np.tanh(x.samples / 2))))

    def softmax(self, x: Value) -> Value:
        y = np.exp(x.samples - x.samples.max(-1, keepdims=True))
        output = probabilities(y / y.sum(-1, keepdims=True))
        return self.add_layer(Layer("SOFTMAX", [x], output, (), "Softmax", {"beta": 1.0}))

    def reshape(self, x: Value, *shape: int) -> Value:
        """`shape` leaves out the batch."""
        samples = x.samples.reshape(len(x.samples), *shape)
        return self.move("RESHAPE", x, samples, [1, *samples.shape[1:]])

    def transpose(self, x: Value, *order: int) -> Value:
        return self.move("TRANSPOSE", x, x.samples.transpose(order), order)

    def slice(self, x: Value, axis: int, start: int, stop: int) -> Value:
        begin, end = [0] * len(x.shape), list(x.shape)
        begin[axis], end[axis] = start, stop
        samples = x.samples.take(range(start, stop), axis)
        return self.move("STRIDED_SLICE", x, samples, begin, end, [1] * len(begin), options="StridedSlice")

    def upsample(self, x: Value) -> Value:
        samples = x.samples.repeat(2, 1).repeat(2, 2)
        return self.move(
            "RESIZE_NEAREST_NEIGHBOR", x, samples, samples.shape[1:3], options="ResizeNearestNeighbor"
        )

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        output = measured(np.concatenate([part.samples for part in parts], axis))
        joined, inputs = output.range, []
        joined.is_settled = True
        for part in parts:
            own = part.range.shared()
            if own is not joined and own.is_settled:
                part = self.add_layer(Layer("QUANTIZE", [part], Value(part.samples, joined)))
            elif own is not joined:
                joined.low, joined.high = min(joined.low, own.low), max(joined.high, own.high)
                own.merged_into = joined
            inputs.append(part)
        return self.add_layer(Layer("CONCATENATION", inputs, output, (), "Concatenation", {"axis": axis}))

    def write(self, output: Value) -> bytes:
        writer = Writer()

        def declare(value: Value) -> Tensor:
            return writer.tensor(value.shape, "int8", *value.range.grid())

        tensors = {self.input: writer.input(declare(self.input))}
        for value in self.constants:
            scale, zero_point = value.range.grid()
            integers = (np.round(value.samples / scale) + zero_point).clip(-128, 127)
            tensors[value] = writer.constant(integers, "int8", scale=scale, zero_point=zero_point)
        for layer in self.layers:
            inputs = [*(tensors[value] for value in layer.inputs), *map(writer.constant, layer.integers)]
            if layer.parameters:
                inputs += _write_parameters(writer, layer.inputs[0].range.grid()[0], *layer.parameters)
            tensors[layer.output] = writer.operator(
                layer.kind, inputs, declare(layer.output), layer.options, **layer.fields
            )
        return writer.finish(tensors[output])


def _write_parameters(writer: Writer, input_scale: float, weights: Reals, bias: Reals) -> list[Tensor]:
    """A convolution's weights have a scale for each channel, wide enough that the bias fits in 30 bits."""
    rows = weights.reshape(len(weights), -1)
    scales = np.maximum(np.abs(rows).max(1) / 127, np.abs(bias) / input_scale / 2**30)
    scales = scales if weights.ndim == 4 else scales.max(keepdims=True)
    return [
        writer.constant(np.round(rows / scales[:, None]).reshape(weights.shape), "int8", scale=scales),
        writer.constant(np.round(bias / (scales * input_scale)), "int32", scale=scales * input_scale),
    ]
