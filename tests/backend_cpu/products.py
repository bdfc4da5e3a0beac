"""8-bit products beyond the plain layer: transposed, of two activations, and with int32 results."""

from dataclasses import dataclass

import numpy as np
from backend_cpu.layers import (
    F32,
    I8,
    U8,
    Conv,
    Windowed,
    channels_first,
    channels_last,
    draw_grid,
    integer_input,
)


@dataclass(frozen=True, kw_only=True)
class Transposed(Conv):
    extra: int = 0  # ONNX's output_padding

    def multiply(self, x, w):
        window, strides, dilations, pads = self.attributes().values()
        spans = [(n - 1) * s + 1 for n, s in zip(self.size, strides, strict=True)]
        sizes = [span + (k - 1) * d + self.extra for span, k, d in zip(spans, window, dilations, strict=True)]
        sums = np.zeros([self.batches, *sizes, self.outputs], np.int64)
        for tap in np.ndindex(*window):
            places = [
                slice(t * d, t * d + n, s) for t, d, n, s in zip(tap, dilations, spans, strides, strict=True)
            ]
            filters = w[(..., *tap)].reshape(self.groups, self.outputs // self.groups, -1)
            products = np.einsum("...gk,gok->...go", x.reshape(*x.shape[:-1], self.groups, -1), filters)
            sums[(slice(None), *places)] += products.reshape(*x.shape[:-1], self.outputs)
        crops = [slice(pads[i], size - pads[len(sizes) + i]) for i, size in enumerate(sizes)]
        return sums[(slice(None), *crops)]

    def add_node(self, model, x, x_grid, weights, w_grid, bias):
        by_group = weights.reshape(self.groups, self.outputs // self.groups, *weights.shape[1:])
        weights = by_group.swapaxes(1, 2).reshape(self.inputs, -1, *weights.shape[2:])
        operands = [
            x_grid.dequantize(model, self.inward(model, x)),
            model.dequantize(weights, *w_grid, axis=1),
        ]
        extra = [self.extra] * len(self.size)
        return model.node(
            "ConvTranspose", *operands, *bias, group=self.groups, output_padding=extra, **self.attributes()
        )


@dataclass(frozen=True, kw_only=True)
class Activations:
    """A MatMul of two inputs. An order is that of a Transpose between the model's tensor and the product."""

    a: tuple
    b: tuple
    a_order: tuple | None = None
    b_order: tuple | None = None
    y_order: tuple | None = None
    merges_batches: bool = False  # A Reshape makes one axis of them, for the product alone.
    types: tuple = (U8, U8, U8)

    def operand(self, model, shape, order, dtype):
        grid = draw_grid(model, dtype)
        name, values = integer_input(model, shape, dtype)
        if order:
            name, values = model.node("Transpose", name, perm=order), values.transpose(order)
        if self.merges_batches:
            name = model.node("Reshape", name, [-1, *values.shape[-2:]])
        return grid.dequantize(model, name), grid.centre(values), grid.scale

    def add_to(self, model):
        a, a_values, a_scale = self.operand(model, self.a, self.a_order, self.types[0])
        b, b_values, b_scale = self.operand(model, self.b, self.b_order, self.types[1])
        y, sums = model.node("MatMul", a, b), a_values @ b_values
        if self.types[2] == F32:
            expected = sums.astype(F32) * F32(a_scale * b_scale)
        else:
            grid = draw_grid(model, self.types[2], np.abs(sums).max() * a_scale * b_scale / 150)
            y, expected = (
                grid.quantize(model, y),
                grid.round(sums.astype(F32) * F32(a_scale * b_scale / grid.scale)),
            )
        if self.merges_batches:
            y = model.node("Reshape", y, list(sums.shape))
        if self.y_order:
            return model.node("Transpose", y, perm=self.y_order), expected.transpose(self.y_order)
        return y, expected


def draw_integers(model, shape, dtype):
    return model.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def zero_point_operand(model, value, dtype, is_late):
    return model.input([], dtype, sample=value) if is_late else np.array(value, dtype)


@dataclass(frozen=True, kw_only=True)
class IntegerMatrix:
    """MatMulInteger. What is late is an input of the model, and not a constant."""

    a: tuple = (7, 37)
    b: tuple = (37, 21)
    types: tuple = (U8, I8)
    zero_points: tuple = (131, 0)  # For "columns", b has one for each.
    late: tuple = ("a zero point",)

    def add_to(self, model):
        a, a_values = integer_input(model, self.a, self.types[0])
        b = b_values = draw_integers(model, self.b, self.types[1])
        if self.types == (U8, I8):
            b_values //= 2  # With more than 7 bits, ONNX Runtime saturates on AVX2 and is no witness.
        if "b" in self.late:
            b = model.input(self.b, self.types[1], sample=b_values)
        a_zero, b_zero = self.zero_points
        if b_zero == "columns":
            b_zero = draw_integers(model, self.b[-1], self.types[1])
        zero_points = [
            zero_point_operand(model, a_zero, self.types[0], "a zero point" in self.late),
            zero_point_operand(model, b_zero, self.types[1], "b zero point" in self.late),
        ]
        sums = (a_values.astype(np.int64) - a_zero) @ (b_values.astype(np.int64) - b_zero)
        return model.node("MatMulInteger", a, b, *zero_points), sums.astype(np.int32)


@dataclass(frozen=True, kw_only=True)
class IntegerConv(Windowed):
    """ConvInteger, whose input's zero point is an input of the model."""

    inputs: int
    outputs: int
    groups: int = 1
    zero_points: tuple = (77, 140)

    def add_to(self, model):
        conv = Conv(inputs=self.inputs, outputs=self.outputs, groups=self.groups, **self.window_fields())
        x, values = integer_input(model, conv.input_shape(), U8)
        weights = draw_integers(model, conv.weight_shape(), U8)
        x_zero, w_zero = self.zero_points
        operands = [channels_first(model, x, 4), weights, model.input([], U8, sample=x_zero), U8(w_zero)]
        y = model.node("ConvInteger", *operands, group=self.groups, **self.attributes())
        sums = conv.multiply(values.astype(np.int64) - x_zero, weights.astype(np.int64) - w_zero)
        return channels_last(model, y, 4), sums.astype(np.int32)

    def window_fields(self):
        return {name: getattr(self, name) for name in Windowed.__dataclass_fields__}
