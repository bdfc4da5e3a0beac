"""Quantized layers that add themselves to an ONNX model, and work out the very bits that they must give.

Sums of products are int64. What follows them is the float32 arithmetic that docs/cpu.md promises. Each layer
has its own integer inputs, channels last, so that one wrong layer does not hide the others.
"""

import itertools
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

F32 = np.float32
I8, U8, I4, U4 = np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4


@dataclass(frozen=True)
class Grid:
    dtype: type
    scale: float
    zero_point: int

    def quantize(self, model, x):
        return model.quantize(x, self.scale, self.zero_point, self.dtype)

    def dequantize(self, model, x):
        return model.dequantize(x, self.scale, self.zero_point, self.dtype)

    def ratio(self, other):
        return np.float32(self.scale) / np.float32(other.scale)

    def centre(self, q):
        return q.astype(np.int64) - self.zero_point

    def round(self, steps, low=-np.inf, high=np.inf):
        assert steps.dtype == np.float32
        limits = np.iinfo(self.dtype)
        q = np.clip(np.rint(steps), low, high) + self.zero_point
        return np.clip(q, limits.min, limits.max).astype(self.dtype)


def draw_grid(model, dtype, scale=None):
    middle = 0 if dtype == I8 else 128
    scale = scale or model.rng.uniform(0.02, 0.04)
    return Grid(dtype, float(np.float32(scale)), middle + int(model.rng.integers(-60, 60)))


def integer_input(model, shape, dtype, sample=None):
    name = model.input(shape, dtype, sample=sample)
    return name, model.feeds[name]


def channels_first(model, x, rank):
    return model.node("Transpose", x, perm=[0, rank - 1, *range(1, rank - 1)])


def channels_last(model, x, rank):
    return model.node("Transpose", x, perm=[0, *range(2, rank), 1])


def each(value, count):
    return [value] * count if isinstance(value, int) else list(value)


@dataclass(frozen=True, kw_only=True)
class Windowed:
    size: tuple = (5, 7)
    window: int | tuple = 1
    stride: int | tuple = 1
    dilation: int | tuple = 1
    pads: int | tuple = 0
    batches: int = 1

    def attributes(self):
        axes = len(self.size)
        return {
            "kernel_shape": each(self.window, axes),
            "strides": each(self.stride, axes),
            "dilations": each(self.dilation, axes),
            "pads": each(self.pads, 2 * axes),
        }

    def windows(self, x, fill):
        """[batch, result position..., channel, tap...]"""
        window, strides, dilations, pads = self.attributes().values()
        axes = len(window)
        x = np.pad(x, [(0, 0), *zip(pads[:axes], pads[axes:], strict=True), (0, 0)], constant_values=fill)
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
        view = np.lib.stride_tricks.sliding_window_view(x, spans, range(1, axes + 1))
        return view[tuple(slice(None, None, step) for step in [1, *strides, 1, *dilations])]


@dataclass(frozen=True, kw_only=True)
class Product:
    """What a convolution and a matrix product share."""

    inputs: int = 8
    outputs: int = 16
    x_type: type = U8
    y_type: type = U8
    w_type: type = I8
    w_zero_points: int | str = 0  # or "any"
    per_channel: bool = True
    bias: str | None = "product grid"  # or "own grid" or "float"
    clip: tuple | None = None  # in steps from the zero point
    residual: str | None = None  # "add", "sub" or "reversed sub"
    extreme: bool = False  # Every product has the largest magnitude, and all of a sum have one sign.
    ties: bool = False  # Small numbers and scales that are powers of two make every eighth result a tie.
    symmetric: bool = False  # No weight is -128.
    largest_weight: int | None = None
    x_zero_point: int | None = None
    straddles: bool = (
        False  # Sums over a few elements come just short of leaving 16 bits, or just leave them.
    )

    def add_to(self, model):
        x_grid = draw_grid(model, self.x_type, 0.5 if self.ties else None)
        if self.x_zero_point is not None:
            x_grid = replace(x_grid, zero_point=self.x_zero_point)
        x, x_values = integer_input(model, self.input_shape(), self.x_type, self.draw_input(model, x_grid))
        w_values, w_zero_points = self.draw_weights(model)
        w_scales = self.draw_weight_scales(model)
        centred = w_values - w_zero_points.reshape([-1] + [1] * (w_values.ndim - 1))
        sums = self.multiply(x_grid.centre(x_values), centred)

        spread = max(np.sqrt(np.mean(sums.astype(float) ** 2)), 1)
        y_scale = 1.0 if self.ties else spread * x_grid.scale * w_scales.mean() / 50
        y_grid = Grid(F32, 1.0, 0) if self.y_type == F32 else draw_grid(model, self.y_type, y_scale)
        product_scales = x_grid.scale * w_scales.astype(float)
        bias, integer_bias, real_bias = self.add_bias(model, product_scales, spread)
        steps = (sums + integer_bias).astype(np.float32) * (product_scales / y_grid.scale).astype(np.float32)
        steps += (real_bias / y_grid.scale).astype(np.float32)

        grid = (w_scales, w_zero_points) if self.per_channel else (w_scales[0], w_zero_points[0])
        y = self.add_node(model, x, x_grid, w_values.astype(self.w_type), grid, bias)
        if self.y_type == F32:
            return self.outward(model, y), steps
        if self.clip:
            y = model.node("Clip", y, *(np.float32(limit * y_grid.scale) for limit in self.clip))
        y, expected = y_grid.quantize(model, y), y_grid.round(steps, *(self.clip or ()))
        if self.residual:
            y, expected = self.add_residual(model, (y, expected, y_grid))
        return self.outward(model, y), expected

    def draw_input(self, model, grid):
        if self.ties:
            return grid.zero_point + model.rng.integers(-3, 4, self.input_shape())
        if self.extreme:
            return np.full(self.input_shape(), -128 if self.x_type == I8 else 255)
        return self.draw_straddling(model, grid) if self.straddles else None

    def draw_straddling(self, model, grid):
        """Mostly the zero point. Some pixels have one far element, and some lie on one side for a stretch."""
        shape, limits = self.input_shape(), np.iinfo(self.x_type)
        distances = model.rng.integers(-1, 2, shape).reshape(-1, self.inputs)
        wanted = itertools.cycle(
            [63, 31, -64, 32, 64, -32, -65, 33, -193, 16, 255, -31, -255, 0, 127, -33, 15]
        )
        for pixel in distances[::2]:
            for start in range(0, self.inputs, 16):
                distance = next(wanted)
                pixel[start : start + (32 if abs(distance) < 40 else 1)] = distance
        return np.clip(distances + grid.zero_point, limits.min, limits.max).reshape(shape)

    def draw_weights(self, model):
        limits, shape = ml_dtypes.iinfo(self.w_type), self.weight_shape()
        low, high = (-3, 3) if self.ties else (limits.min, limits.max)
        if self.largest_weight or self.symmetric:
            high = self.largest_weight or high
            low = -high
        values = model.rng.integers(low, high, shape, endpoint=True)
        if self.straddles:
            values[0], values[1] = low, high
        if self.extreme:
            values[0::2], values[1::2] = low, high
        if self.w_zero_points == "any":
            return values, model.rng.integers(low, high, self.outputs, endpoint=True)
        return values, np.full(self.outputs, self.w_zero_points)

    def draw_weight_scales(self, model):
        if self.ties:
            return np.full(self.outputs, 0.25, np.float32)
        scales = model.rng.uniform(0.005, 0.015, self.outputs if self.per_channel else 1)
        return np.broadcast_to(scales, self.outputs).astype(np.float32)

    def add_bias(self, model, product_scales, spread):
        """The operands to add to the node, and the bias as integers and as real numbers."""
        none = np.zeros(self.outputs, np.int64)
        values = model.rng.integers(-int(spread), int(spread), self.outputs, np.int32)
        if self.bias is None:
            return [], none, none
        if self.bias == "float":
            reals = (values * product_scales * 0.37).astype(np.float32)
            return [reals], none, reals.astype(float)
        if self.bias == "own grid":
            scales = (product_scales * 0.37).astype(np.float32)
            return [model.dequantize(values, scales, axis=0)], none, values * scales.astype(float)
        return [model.dequantize(values, product_scales, axis=0)], values, none

    def add_residual(self, model, own):
        _, values, grid = own
        other_grid = draw_grid(model, self.x_type, grid.scale * 0.5)
        other, other_values = integer_input(model, values.shape, self.x_type)
        operands = [own, (self.inward(model, other), other_values, other_grid)]
        if self.residual == "reversed sub":
            operands.reverse()
        return add(
            model, "Add" if self.residual == "add" else "Sub", operands, draw_grid(model, U8, grid.scale * 2)
        )


def add(model, op, operands, grid):
    """Each operand is a tensor's name, its values and its grid."""
    y = model.node(op, *(from_grid.dequantize(model, name) for name, _, from_grid in operands))
    a, b = (from_grid.centre(q).astype(np.float32) * from_grid.ratio(grid) for _, q, from_grid in operands)
    return grid.quantize(model, y), grid.round(a + b if op == "Add" else a - b)


@dataclass(frozen=True, kw_only=True)
class Conv(Product, Windowed):
    groups: int = 1

    def input_shape(self):
        return [self.batches, *self.size, self.inputs]

    def weight_shape(self):
        return [self.outputs, self.inputs // self.groups, *each(self.window, len(self.size))]

    def inward(self, model, x):
        return channels_first(model, x, len(self.size) + 2)

    def outward(self, model, y):
        return channels_last(model, y, len(self.size) + 2)

    def multiply(self, x, w):
        windows = self.windows(x, 0)
        pixels = windows.shape[: len(self.size) + 1]
        rows = windows.reshape(np.prod(pixels), self.groups, -1)
        sums = np.einsum("pgk,gok->pgo", rows, w.reshape(self.groups, self.outputs // self.groups, -1))
        return sums.reshape(*pixels, self.outputs)

    def add_node(self, model, x, x_grid, weights, w_grid, bias):
        operands = [
            x_grid.dequantize(model, self.inward(model, x)),
            model.dequantize(weights, *w_grid, axis=0),
        ]
        return model.node("Conv", *operands, *bias, group=self.groups, **self.attributes())


def depthwise(channels=16, **fields):
    return Conv(inputs=channels, outputs=channels, groups=channels, **{"window": 3, "pads": 1} | fields)


@dataclass(frozen=True, kw_only=True)
class Matrix(Product):
    rows: tuple = (1,)
    op: str = "Gemm"  # with transposed weights, or "MatMul" without them and without a bias

    def input_shape(self):
        return [*self.rows, self.inputs]

    def weight_shape(self):
        return [self.outputs, self.inputs]

    def inward(self, model, x):
        return x

    outward = inward

    def multiply(self, x, w):
        return x @ w.T

    def add_node(self, model, x, x_grid, weights, w_grid, bias):
        x = x_grid.dequantize(model, x)
        if self.op == "MatMul":
            return model.node("MatMul", x, model.dequantize(weights.T.copy(), *w_grid, axis=1))
        return model.node("Gemm", x, model.dequantize(weights, *w_grid, axis=0), *bias, transB=1)


@dataclass(frozen=True, kw_only=True)
class Add:
    elements: int
    op: str = "Add"
    types: tuple = (U8, U8, U8)
    scales: tuple = (None, None, None)

    def add_to(self, model):
        *grids, result = (draw_grid(model, *pair) for pair in zip(self.types, self.scales, strict=True))
        operands = [(*integer_input(model, [1, self.elements], grid.dtype), grid) for grid in grids]
        return add(model, self.op, operands, result)


def scale_sums(sums, counts, x_grid, y_grid):
    return y_grid.round(sums.astype(np.float32) * x_grid.ratio(y_grid) / np.asarray(counts, np.float32))


@dataclass(frozen=True, kw_only=True)
class Pool(Windowed):
    op: str
    channels: int = 16
    x_type: type = U8
    keeps_grid: bool = True

    def add_to(self, model):
        axes = len(self.size)
        x_grid = draw_grid(model, self.x_type)
        y_grid = x_grid if self.keeps_grid else draw_grid(model, I8)
        x, values = integer_input(model, [self.batches, *self.size, self.channels], self.x_type)
        y = model.node(
            self.op, x_grid.dequantize(model, channels_first(model, x, axes + 2)), **self.attributes()
        )
        taps = tuple(range(-axes, 0))
        if self.op == "MaxPool":
            expected = self.windows(values, np.iinfo(self.x_type).min).max(taps)
        else:
            counts = self.windows(np.ones_like(values), 0).sum(taps)
            expected = scale_sums(self.windows(x_grid.centre(values), 0).sum(taps), counts, x_grid, y_grid)
        return channels_last(model, y_grid.quantize(model, y), axes + 2), expected


@dataclass(frozen=True, kw_only=True)
class Reduce:
    op: str
    shape: tuple
    axes: tuple
    x_type: type = U8

    def add_to(self, model):
        x_grid, y_grid = (
            draw_grid(model, self.x_type),
            draw_grid(model, I8, 0.3 if self.op == "ReduceSum" else None),
        )
        x, values = integer_input(model, self.shape, self.x_type)
        y = model.node(self.op, x_grid.dequantize(model, x), list(self.axes))
        sums = x_grid.centre(values).sum(self.axes, keepdims=True)
        count = 1 if self.op == "ReduceSum" else values.size // sums.size
        return y_grid.quantize(model, y), scale_sums(sums, count, x_grid, y_grid)


@dataclass(frozen=True, kw_only=True)
class Quantize:
    shape: tuple
    y_type: type = U8
    transposes: bool = True

    def add_to(self, model):
        grid = draw_grid(model, self.y_type)
        scale = np.float32(grid.scale)
        values = (model.rng.integers(-600, 600, self.shape) / 2).astype(np.float32) * scale  # Many are ties.
        values.flat[:4] = [1e30, -1e30, 2e7, -0.0][: values.size]
        y, expected = grid.quantize(model, model.input(self.shape, sample=values)), grid.round(values / scale)
        if self.transposes:
            return channels_last(model, y, values.ndim), np.moveaxis(expected, 1, -1)
        return y, expected
