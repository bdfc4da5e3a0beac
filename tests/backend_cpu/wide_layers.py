"""Layers for the wide kernels. Each adds itself to an ONNX model, and returns its output and expected value.

Numbers are small integers unless a layer is `rough`, so that every sum is exact in any order, with or without
a fused multiply-add. The expected values are plain numpy arithmetic.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from backend_cpu.layers import Windowed, channels_first, channels_last, each
from onnx import helper

F32, F16, BF16 = np.float32, np.float16, ml_dtypes.bfloat16


def draw(model, shape, rough=False):
    return (model.rng.standard_normal(shape) if rough else model.rng.integers(-4, 5, shape)).astype(F32)


def cast(model, x, dtype):
    return model.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def real_input(model, shape, dtype=F32, rough=False):
    """A .npy file cannot hold bfloat16, so a 16-bit input is cast inside the model."""
    values = draw(model, shape, rough).astype(dtype)
    x = model.input(shape, sample=values.astype(F32))
    return x if dtype == F32 else cast(model, x, dtype), values.astype(float)


@dataclass(frozen=True, kw_only=True)
class Product:
    inputs: int = 8
    outputs: int = 16
    dtype: type = F32
    rough: bool = False
    tail: str = ""  # any of "bias", "residual" and "swish"

    def finish(self, model, y, expected, inward=lambda x: x):
        """Everything is rounded to the type after each node, as the model says."""
        expected = expected.astype(F32).astype(self.dtype)
        if "residual" in self.tail:
            other, values = real_input(model, expected.shape, self.dtype)
            y = model.node("Relu", model.node("Add", y, inward(other)))
            expected = np.maximum((expected.astype(F32) + values.astype(F32)).astype(self.dtype), 0)
        if "swish" in self.tail:
            y = model.node("Mul", y, model.node("HardSigmoid", y, alpha=0.125))
            expected = expected * np.clip(expected * F32(0.125) + F32(0.5), 0, 1)
        return y if self.dtype == F32 else cast(model, y, F32), expected.astype(F32)

    def draw_bias(self, model):
        values = draw(model, [self.outputs]) * ("bias" in self.tail)
        return [values.astype(self.dtype)] * ("bias" in self.tail), values


@dataclass(frozen=True, kw_only=True)
class Conv(Product, Windowed):
    groups: int = 1

    def convolve(self, x, w):
        windows = self.windows(x, 0)
        pixels = windows.shape[: len(self.size) + 1]
        rows = windows.reshape(np.prod(pixels), self.groups, -1).swapaxes(0, 1)
        sums = rows @ w.reshape(self.groups, self.outputs // self.groups, -1).swapaxes(1, 2)
        return sums.swapaxes(0, 1).reshape(*pixels, self.outputs)

    def weight_shape(self):
        return [self.outputs, self.inputs // self.groups, *each(self.window, len(self.size))]

    def add_to(self, model):
        rank = len(self.size) + 2
        x, values = real_input(model, [self.batches, *self.size, self.inputs], self.dtype, self.rough)
        w = draw(model, self.weight_shape(), self.rough).astype(self.dtype)
        bias, bias_values = self.draw_bias(model)
        op = type(self).__name__
        y = model.node(op, channels_first(model, x, rank), w, *bias, group=self.groups, **self.attributes())
        sums = self.convolve(values, w.astype(float)) + bias_values
        y, expected = self.finish(model, y, sums, lambda other: channels_first(model, other, rank))
        return channels_last(model, y, rank), expected


def depthwise(channels=16, kind=Conv, **fields):
    return kind(inputs=channels, outputs=channels, groups=channels, **{"window": 3, "pads": 1} | fields)


@dataclass(frozen=True, kw_only=True)
class ConvTranspose(Conv):
    def weight_shape(self):
        return [self.inputs, self.outputs // self.groups, *each(self.window, len(self.size))]

    def convolve(self, x, w):
        window, strides, dilations, pads = (np.array(values) for values in self.attributes().values())
        spread = (np.array(self.size) - 1) * strides + 1
        y = np.zeros([self.batches, *(spread + (window - 1) * dilations), self.outputs])
        x = x.reshape(*x.shape[:-1], self.groups, -1)
        w = w.reshape(self.groups, -1, *w.shape[1:])
        for tap in np.ndindex(*window):
            place = map(slice, tap * dilations, tap * dilations + spread, strides)
            products = np.einsum("...gi,gio->...go", x, w[(..., *tap)])
            y[(slice(None), *place)] += products.reshape(*x.shape[:-2], -1)
        return y[(slice(None), *map(slice, pads[: len(window)], y.shape[1:-1] - pads[len(window) :]))]


@dataclass(frozen=True, kw_only=True)
class Matrix(Product):
    rows: tuple = (1,)
    b_batches: tuple | None = None  # b is an input with these batches, or else a constant
    a_order: tuple | None = None  # an operand is this transposition of an input
    b_order: tuple | None = None

    def operand(self, model, shape, order):
        stored = shape if order is None else [shape[axis] for axis in np.argsort(order)]
        x, values = real_input(model, stored, self.dtype, self.rough)
        return (
            (x, values)
            if order is None
            else (model.node("Transpose", x, perm=order), values.transpose(order))
        )

    def add_to(self, model):
        a, a_values = self.operand(model, [*self.rows, self.inputs], self.a_order)
        if self.b_batches is None:
            b = draw(model, [self.inputs, self.outputs], self.rough).astype(self.dtype)
            b_values = b.astype(float)
        else:
            b, b_values = self.operand(model, [*self.b_batches, self.inputs, self.outputs], self.b_order)
        y = model.node("MatMul", a, b)
        bias, bias_values = self.draw_bias(model)
        return self.finish(
            model, model.node("Add", y, *bias) if bias else y, a_values @ b_values + bias_values
        )


@dataclass(frozen=True, kw_only=True)
class Pool(Windowed):
    op: str
    channels: int = 16
    dtype: type = F32

    def add_to(self, model):
        rank = len(self.size) + 2
        x, values = real_input(model, [self.batches, *self.size, self.channels], self.dtype)
        y = channels_last(
            model, model.node(self.op, channels_first(model, x, rank), **self.attributes()), rank
        )
        taps = tuple(range(2 - rank, 0))
        if self.op == "MaxPool":
            expected = self.windows(values, -np.inf).max(taps)
        else:
            expected = self.windows(values, 0).sum(taps) / self.windows(np.ones_like(values), 0).sum(taps)
        return y if self.dtype == F32 else cast(model, y, F32), expected.astype(self.dtype).astype(F32)


@dataclass(frozen=True, kw_only=True)
class Conv16(Conv):
    """16-bit activations and 8-bit weights. The sums are int64, and what follows is float32."""

    x_type: type = np.int16
    x_zero_point: int = 0
    w_zero_point: int = 0
    extreme: bool = False  # Every product has the largest magnitude, and all of a sum have one sign.

    def add_to(self, model):
        rank, x_scale = len(self.size) + 2, F32(0.003)
        shape = [self.batches, *self.size, self.inputs]
        x = model.input(
            shape, self.x_type, sample=np.full(shape, np.iinfo(self.x_type).min) if self.extreme else None
        )
        w = model.rng.integers(-128, 128, self.weight_shape())
        if self.extreme:
            w[0::2], w[1::2] = -128, 127
        sums = self.convolve(model.feeds[x].astype(np.int64) - self.x_zero_point, w - self.w_zero_point)
        w_scales = model.rng.uniform(0.005, 0.015, self.outputs).astype(F32)
        bias, scales = model.rng.integers(-99999, 99999, self.outputs, np.int32), w_scales * x_scale
        y_scale = F32(np.abs((sums + bias) * scales).max() / 33000)
        steps = sums.astype(F32) * (w_scales * (x_scale / y_scale)) + bias.astype(F32) * scales / y_scale

        operands = [
            model.dequantize(channels_first(model, x, rank), x_scale, self.x_zero_point, self.x_type),
            model.dequantize(w.astype(np.int8), w_scales, self.w_zero_point, axis=0),
            model.dequantize(bias, scales, axis=0),
        ]
        y = model.quantize(
            model.node("Conv", *operands, group=self.groups, **self.attributes()), y_scale, 9, np.int16
        )
        return channels_last(model, y, rank), np.clip(np.rint(steps) + 9, -32768, 32767).astype(np.int16)


@dataclass(frozen=True)
class Witnessed:
    """Any nodes, with ONNX Runtime's result. `build` takes a model and returns an output."""

    name: str
    build: object
    tolerance: float = 0  # of the largest magnitude, or in steps

    def add_to(self, model):
        return self.build(model), None
