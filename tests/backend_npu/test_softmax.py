"""Softmax of every method and layout, against float64 arithmetic, and its memory."""

import numpy as np
import pytest

from support import npuc
from support.offload import Layers, offload_errors, run_offloaded

# Shapes and axes: each number of steps of the short division, then the long one; rows that are halved to an
# odd length; rows across the channels, of odd length too; and several slices of both kinds.
ROWS = [([300, length], 1) for length in (1, 2, 3, 12, 16, 40, 64, 100)]
ROWS += [([3, 7, 50], 1), ([21, 9], 0), ([1500, 16], 1), ([1, 16, 1100], 1), ([70, 11, 19], 1)]


def add_softmax(model, shape, axis, scale):
    """Returns the output, and what it is before rounding. Rows range from flat to one-hot."""
    limits = np.iinfo(model.dtype)
    steps = limits.max - limits.min + 1
    row_shape = [1 if index == axis else size for index, size in enumerate(shape)]
    sample = limits.min + (steps * model.rng.random(shape) * model.rng.random(row_shape) ** 2).astype(int)
    x = model.dequantize(model.input(shape, model.dtype, sample=sample), 32 / steps)
    powers = np.exp((sample - sample.max(axis, keepdims=True)) * (32 / steps))
    exact = powers / powers.sum(axis, keepdims=True) / np.float32(scale / steps) + limits.min
    output = model.quantize(model.node("Softmax", x, axis=axis), scale / steps, limits.min, model.dtype)
    return output, np.minimum(exact, limits.max)


@pytest.mark.parametrize(("dtype", "scale"), [(np.int8, 1), (np.uint8, 0.7), (np.int8, 0.05), (np.int16, 1)])
def test_results_are_within_a_quarter_step_before_rounding(tmp_path, dtype, scale):
    model = Layers(dtype)
    outputs, exact = zip(*(add_softmax(model, *rows, scale) for rows in ROWS), strict=True)
    results, _ = run_offloaded(tmp_path, model, outputs, "ethos-u55-128")
    for result, wanted, rows in zip(results, exact, ROWS, strict=True):
        assert np.abs(result - wanted).max() <= 0.75, rows


def add_long_softmax(model, length, axis):
    """A flat row, for the largest sum; a few peaks over noise; and two of one peak over equal terms, whose
    dropped bits all add up."""
    limits = np.iinfo(model.dtype)
    steps = limits.max - limits.min + 1
    sample = np.full([4, length], limits.max)
    sample[1] = limits.min + model.rng.integers(0, steps * 5 // 8, length)
    sample[1, [0, length // 2, -1]] = limits.max - np.array([0, 1, 2]) * steps // 32
    sample[2, :-1] -= steps * 14 // 32  # Only the lowest bits are left.
    sample[3, :-1] -= steps * 9 // 32  # exp(-9) is about 2^-13: the most that the longest rows can drop.
    sample = sample if axis == 1 else sample.T.copy()
    x = model.dequantize(model.input(list(sample.shape), model.dtype, sample=sample), 32 / steps)
    unit = max(1 / steps, 2**-15)
    return model.quantize(model.node("Softmax", x, axis=axis), unit, limits.min, model.dtype)


@pytest.mark.parametrize(
    ("dtype", "length", "axis", "steps"),
    [(np.uint8, 50_257, 1, 1), (np.int8, 65_536, 0, 1), (np.int8, 262_144, 1, 1), (np.int16, 65_536, 1, 5)],
)
@pytest.mark.release_only
def test_rows_as_long_as_a_vocabulary(tmp_path, dtype, length, axis, steps):
    model = Layers(dtype)
    (error,) = offload_errors(tmp_path, model, [add_long_softmax(model, length, axis)], "ethos-u65-256")
    assert np.abs(error).max() <= steps
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u65-256")


@pytest.mark.parametrize(("shape", "axis"), [([8400, 16], 1), ([4, 16, 2100], 1)])
@pytest.mark.release_only
def test_many_rows_need_little_memory_and_few_cycles(tmp_path, shape, axis):
    model = Layers()
    output, _ = add_softmax(model, shape, axis, 1)
    _, report = run_offloaded(tmp_path, model, [output], "ethos-u55-128")
    elements = np.prod(shape)
    assert report["memory"]["sram_bytes"] <= 2 * elements + 64 * 1024
    assert report["estimate"]["npu_cycles"] <= 7 * elements
