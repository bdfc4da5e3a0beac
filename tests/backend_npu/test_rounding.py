"""Where the hardware cannot round as ONNX does, its errors must still be small and must not pile up."""

import numpy as np
import pytest

from support.offload import Layers, offload_errors
from support.onnx_models import calibrate

MIDDLES = {np.int8: 0, np.uint8: 128, np.int16: 0, np.uint16: 32768}


def halved_sum(m, middle):
    x, y = (m.source([64, 256], 2**-4, middle) for _ in range(2))
    return m.quantize(m.node("Add", x, y), 2**-3, middle, m.dtype)


def sum_of_unequal_scales(m, middle):
    x, y = m.source([64, 256], 2**-4, middle), m.source([64, 256], 2**-3, middle)
    return m.quantize(m.node("Sub", x, y), 2**-2, middle, m.dtype)


def product_with_small_integers(m, middle):
    x = m.source([64, 256], 2**-4, middle)
    y = m.dequantize(m.input([64, 256], m.dtype, sample=m.rng.integers(0, 4, 64 * 256) + middle), 1, middle)
    return m.quantize(m.node("Mul", x, y), 2**-2, middle, m.dtype)


def average_of_four(m, middle):
    x = m.source([1, 16, 64, 64], 2**-4, middle)
    return m.like(m.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]), x)


def padded_average(m, middle):
    x = m.source([1, 16, 32, 32], 2**-4, middle)
    return m.like(m.node("AveragePool", x, kernel_shape=[2, 2], pads=[1, 1, 0, 0]), x)


@pytest.mark.parametrize("dtype", MIDDLES)
@pytest.mark.parametrize(
    "layer", [halved_sum, sum_of_unequal_scales, product_with_small_integers, average_of_four, padded_average]
)
def test_ties_under_power_of_two_scales_leave_no_bias(tmp_path, layer, dtype):
    """A quarter or half of these results are ties. Rounding them up would give a mean of 0.125 or 0.25."""
    model = Layers(dtype)
    (error,) = offload_errors(tmp_path, model, [layer(model, MIDDLES[dtype])], "ethos-u55-128")
    assert abs(error).max() == 1
    assert abs(error.mean()) < 0.02


def every_integer(model, scale, zero_point):
    limits = np.iinfo(model.dtype)
    values = np.arange(limits.min, limits.max + 1)
    return model.dequantize(
        model.input([len(values) // 16, 16], model.dtype, sample=values), scale, zero_point
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_eight_bit_tables_are_exact(tmp_path, dtype):
    model = Layers(dtype)
    x = every_integer(model, 2**-5, MIDDLES[dtype] + 3)
    outputs = [model.quantize(x, 2**-4, 1, np.int8), model.quantize(x, 2**-4, 101, np.uint8)]
    outputs += [model.sink(model.node("LeakyRelu", x, alpha=0.3), to) for to in MIDDLES]
    assert not any(error.any() for error in offload_errors(tmp_path, model, outputs, "ethos-u55-32"))


@pytest.mark.parametrize(
    ("op", "dtype", "zero_point", "to", "shrink", "steps"),
    [
        ("LeakyRelu", np.int16, 0, np.int16, 1, 1),
        ("LeakyRelu", np.int16, 0, np.int16, 0.37, 2),  # saturates at both ends
        ("LeakyRelu", np.uint16, 20000, np.uint16, 1, 2),  # has its corner inside a segment
        ("LeakyRelu", np.uint16, 48, np.uint16, 0.27, 2),  # and that corner close to an end
        ("Sigmoid", np.int16, 0, np.int16, 1, 2),
        ("Tanh", np.uint16, 30001, np.uint16, 1, 2),
        ("Tanh", np.int16, 0, np.int8, 1, 1),
    ],
)
def test_sixteen_bit_tables_on_every_input(tmp_path, op, dtype, zero_point, to, shrink, steps):
    model = Layers(dtype)
    y = model.node(op, every_integer(model, 2**-12, zero_point))
    scale, result_zero_point = calibrate(model.value(y), to)
    outputs = [model.quantize(y, scale * shrink, result_zero_point, to)]
    (error,) = offload_errors(tmp_path, model, outputs, "ethos-u55-128")
    assert abs(error).max() <= steps
    assert abs(error.mean()) < 0.1
