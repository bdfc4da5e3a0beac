"""The operators that the hardware has no single operation for, on the simulator, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

from support import npuc
from support.layer_cases import check_layers, moved, unary
from support.offload import Layers, offload_errors
from support.vocabulary import signatures

TYPES = [np.int8, np.uint8, np.int16, np.uint16]


def conv_transpose(shape, channels, kernel, group=1, axis=1, **attributes):
    def build(m):
        x = m.source(shape)
        w = m.weights([shape[1], channels // group, *kernel], axis, magnitude=0.3)
        bias = m.rng.uniform(-1, 1, channels).astype(np.float32)
        return m.sink(m.node("ConvTranspose", x, w, bias, group=group, **attributes))

    return build


def resized(shape, sizes, mode, mapping, layer=moved, **attributes):
    modes = {"mode": mode, "coordinate_transformation_mode": mapping, **attributes}
    return layer("Resize", shape, None, None, sizes, **modes)


def product(a, b, left="source", right="source", bias=False):
    def build(m):
        def operand(kind, shape, axis):
            return m.source(shape) if kind == "source" else m.weights(shape, len(shape) + axis)

        y = m.node("MatMul", operand(left, a, -2), operand(right, b, -1))
        return m.sink(m.node("Add", y, m.rng.uniform(-9, 9, b[-1]).astype(np.float32)) if bias else y)

    return build


def by_channel(op, shape, constant_first=False, low=0.2):
    def build(m):
        values = m.rng.uniform(low, 2, shape[-1]) * m.rng.choice([-1, 1], shape[-1])
        operands = [m.source(shape), values.astype(np.float32)]
        return m.sink(m.node(op, *(operands[::-1] if constant_first else operands)))

    return build


def large_reduction(op, shape, axes):
    """Each result has a level of its own, or the means of so many random numbers would all be alike."""

    def build(m):
        limits = np.iinfo(m.dtype)
        span, kept = limits.max - limits.min, [1 if i in axes else size for i, size in enumerate(shape)]
        sample = limits.min + span * (m.rng.uniform(0, 0.8, kept) + m.rng.uniform(0, 0.2, shape))
        x = m.dequantize(m.input(shape, m.dtype, sample=sample), 8 / span, limits.min + span // 3)
        return m.sink(m.node(op, x, axes))

    return build


TRANSPOSED = {
    "doubling": conv_transpose([1, 9, 5, 6], 20, [2, 2], strides=[2, 2]),
    "overlapping": conv_transpose(
        [2, 5, 5, 6], 7, [4, 3], strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[0, 1]
    ),
    "stride_1": conv_transpose([1, 3, 5, 6], 4, [3, 2], axis=None),
    "gaps_with_only_bias": conv_transpose([1, 3, 4, 4], 4, [2, 3], strides=[5, 4], output_padding=[4, 0]),
    "dilated": conv_transpose([1, 3, 6, 5], 4, [4, 3], strides=[2, 3], dilations=[3, 2], pads=[7, 0, 2, 1]),
    "one_pixel": conv_transpose([1, 12, 1, 1], 5, [4, 4]),
    "groups": conv_transpose([1, 6, 4, 4], 9, [3, 3], group=3, strides=[2, 2]),
    "depthwise": conv_transpose([1, 10, 4, 4], 10, [4, 4], group=10, axis=0, strides=[2, 2]),
    "one_axis": conv_transpose([2, 4, 9], 3, [16], strides=[8], pads=[4, 4]),
}

LINEAR = {
    f"{mapping}_{height}x{width}": resized([1, 5, 7, 9], [1, height, width, 9], "linear", mapping)
    for mapping in ("half_pixel", "asymmetric", "align_corners")
    for height, width in [(10, 14), (17, 25), (3, 4)]
} | {
    "eightfold": resized([1, 3, 4, 8], [1, 24, 32, 8], "linear", "pytorch_half_pixel"),
    "threefold_regridded": resized([2, 4, 4, 3], [2, 12, 12, 3], "linear", "half_pixel", unary),
    "channels_first": resized([1, 3, 6, 5], [1, 3, 12, 13], "linear", "half_pixel"),
    "one_axis": resized([1, 4, 20, 6], [1, 4, 47, 6], "linear", "align_corners"),
    "from_one_pixel": resized([1, 1, 1, 20], [1, 6, 6, 20], "linear", "half_pixel"),
}

PRODUCTS = {
    "activations": product([7, 20], [20, 33]),
    "more_rows_than_columns": product([3, 30, 5], [3, 5, 4]),
    "broadcast_activations": product([2, 1, 4, 9], [1, 3, 9, 10]),
    "one_right_matrix": product([3, 8, 9], [9, 10]),
    "activations_with_bias": product([12, 9], [9, 20], bias=True),
    "batched_weights": product([2, 3, 6, 17], [1, 3, 17, 9], right="weights"),
    "weights_on_the_left": product([19, 6], [2, 6, 7], left="weights"),
    "weights_on_a_vector": product([40, 6], [6, 1], left="weights"),
    "batched_weights_on_the_left": product([3, 9, 6], [6, 8], left="weights"),
}

ARITHMETIC = {
    "div_by_channel": by_channel("Div", [3, 4, 20]),
    "mul_by_channel": by_channel("Mul", [70, 5], low=0),
    "add_by_channel": by_channel("Add", [1, 9, 8, 19]),
    "sub_by_channel": by_channel("Sub", [1, 9, 8, 3]),
    "sub_from_channel": by_channel("Sub", [1, 9, 8, 3], constant_first=True),
    "div_by_row": lambda m: m.sink(m.node("Div", m.source([3, 80]), np.float32([[0.7], [-0.9], [1.1]]))),
    "large_average": unary("AveragePool", [1, 9, 33, 31], kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    "large_mean": large_reduction("ReduceMean", [1, 260, 259, 2], [1, 2]),
    "large_sum": large_reduction("ReduceSum", [2, 70001], [1]),
    "regridded_minimum": unary("ReduceMin", [30, 21], [1]),
}

MOVES = {
    **{
        f"nearest_{mapping}_{rounding}": resized(
            [1, 5, 7, 3], [1, 12, 4, 3], "nearest", mapping, nearest_mode=rounding
        )
        for mapping in ("half_pixel", "asymmetric", "align_corners")
        for rounding in ("floor", "ceil", "round_prefer_floor")
    },
    "nearest_elevenfold": resized([1, 2, 3, 4], [1, 22, 33, 4], "nearest", "half_pixel"),
    **{
        f"pad_{mode}": moved("Pad", [1, 5, 6, 7], [0, 1, 3, 2, 0, 4, 2, 0], mode=mode)
        for mode in ("reflect", "edge", "wrap")
    },
    "gather": moved("Gather", [4, 9, 5], [[8, 0, -1], [3, 3, 4]], axis=1),
    "gather_channels": moved("Gather", [6, 12], [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11], axis=1),
    "gather_one": moved("Gather", [4, 9, 5], np.int64(2), axis=0),
    "tile": moved("Tile", [2, 3, 5], [2, 1, 3]),
    "depth_to_space": moved("DepthToSpace", [1, 12, 3, 4], blocksize=2, mode="CRD"),
    "space_to_depth": moved("SpaceToDepth", [1, 3, 4, 6], blocksize=2),
    "maximum_of_channels": moved("ReduceMax", [9, 11, 21], [2]),
    "large_maximum": moved("ReduceMax", [2, 70001], [1]),
}


def stacked(m):
    """Split, and TFLite's Unpack and Pack as ONNX writes them."""
    x = m.source([4, 3, 5])
    parts = [m.node("Squeeze", part, [1]) for part in m.node("Split", x, outputs=3, axis=1, num_outputs=3)]
    return m.like(m.node("Concat", *(m.node("Unsqueeze", part, [0]) for part in parts[::-1]), axis=0), x)


@pytest.mark.parametrize(
    ("dtype", "result_dtype", "target"),
    [
        (np.int8, None, "ethos-u55-128"),
        (np.uint8, None, "imx93"),
        (np.int16, np.uint8, "ethos-u65-512"),
        (np.uint16, None, "ethos-u55-32"),
        (np.uint8, np.int8, "ethos-u55-256"),
    ],
)
def test_arithmetic_is_within_one_step(tmp_path, dtype, result_dtype, target):
    layers = TRANSPOSED | LINEAR | PRODUCTS | ARITHMETIC
    check_layers(tmp_path, layers, dtype, target, steps=1, result_dtype=result_dtype)


@pytest.mark.parametrize("dtype", TYPES[1:3])
def test_moves_are_exact(tmp_path, dtype):
    check_layers(tmp_path, MOVES | {"stacked": stacked}, dtype, "ethos-u55-128", steps=0)


@pytest.mark.parametrize(
    ("dtype", "steps", "modes"), [(np.int8, 0, {"ABS", "MUL"}), (np.int16, 1, {"ABS", "MUL", "LRELU"})]
)
def test_straight_functions_need_no_table(tmp_path, dtype, steps, modes):
    m, limits = Layers(dtype), np.iinfo(dtype)
    every = np.arange(limits.min, limits.max + 1)
    x = m.dequantize(m.input([len(every) // 16, 16], dtype, sample=every), 0.0123, 9 * (dtype == np.int8))
    outputs = [m.quantize(y, 0.0087, -20, dtype) for y in (m.node("Abs", x), m.node("Mul", x, 0.913))]
    outputs += [m.like(m.node("LeakyRelu", x, alpha=0.17), x)] if "LRELU" in modes else []
    assert max(abs(error).max() for error in offload_errors(tmp_path, m, outputs, "ethos-u55-128")) <= steps
    assert {line.split()[1] for line in signatures(tmp_path / "model.npuc")} == modes


def test_the_ties_of_an_interpolation_leave_no_bias_on_data_of_one_sign(tmp_path):
    m = Layers(np.uint8)
    x = m.source([1, 32, 32, 8], 2**-4, 0)
    y = m.node(
        "Resize", x, None, None, [1, 64, 64, 8], mode="linear", coordinate_transformation_mode="asymmetric"
    )
    (error,) = offload_errors(tmp_path, m, [m.like(y, x)], "ethos-u55-128")
    assert abs(error).max() == 1
    assert abs(error.mean()) < 0.04  # Ties that all went away from zero would give 0.15.


@pytest.mark.parametrize("dtype", TYPES)
def test_searches_find_the_first_extreme(tmp_path, dtype):
    """Few distinct values, with both ends of the type among them, make ties in most rows."""
    m, outputs, limits = Layers(dtype), [], np.iinfo(dtype)
    values = [limits.min, limits.min + 1, limits.max // 2, limits.max - 1, limits.max]
    for shape, axis in [
        ([1, 6, 5, 21], 3),
        ([9, 128], 1),
        ([9, 129], 1),
        ([2, 7, 20], 1),
        ([5, 1], 1),
        ([1001], 0),
    ]:
        tied = m.input(shape, dtype, sample=m.rng.choice(values, shape))
        for x in (m.dequantize(tied, 0.1, 3), m.source(shape)):
            outputs += [m.node("ArgMax", x, axis=axis, keepdims=0), m.node("ArgMin", x, axis=axis)]
    outputs.append(m.node("Cast", outputs[0], to=helper.np_dtype_to_tensor_dtype(np.dtype(np.int32))))
    assert not any(error.any() for error in offload_errors(tmp_path, m, outputs, "ethos-u55-128"))
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u55-128")


def test_casts_and_int32_arithmetic_are_exact(tmp_path):
    m = Layers()

    def cast(x, dtype):
        return m.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    inputs = {dtype: m.input([5, 20], dtype) for dtype in TYPES}
    inputs[np.int32] = m.input([5, 20], np.int32, sample=m.rng.integers(-(2**31), 2**31, 100))
    outputs = [cast(x, to) for dtype, x in inputs.items() for to in inputs if to != dtype]
    outputs.append(m.node("Transpose", inputs[np.int32]))
    row = m.rng.integers(-30000, 30000, 20).astype(np.int32)
    products = m.node("Mul", row, cast(inputs[np.uint16], np.int32))
    outputs.append(m.node("Sub", row, m.node("Add", products, cast(inputs[np.int8], np.int32))))
    assert not any(error.any() for error in offload_errors(tmp_path, m, outputs, "ethos-u55-128"))
