"""Every quantization dialect, on generated models, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from support.importer import assert_matches_onnxruntime, assert_outputs, evaluate, operators
from support.onnx_models import Model, random_array, run_onnxruntime

MICROSOFT = "com.microsoft"
f32 = np.float32


def assert_exact(model, *outputs):
    assert_matches_onnxruntime(model, *outputs, rtol=0, atol=0)


def assert_within_a_step(model, output):
    """ONNX Runtime sums integers where the IR sums floats, so a value near a tie may round the other way."""
    proto = model.build_untyped(output)
    (ours,), (theirs,) = evaluate(proto, list(model.feeds.values())), run_onnxruntime(proto, model.feeds)
    assert_outputs([ours], [theirs], atol=1)
    assert np.count_nonzero(ours != theirs) <= 1 + 0.01 * theirs.size
    assert len(np.unique(theirs)) > 4, "the scales leave nothing to compare"


@pytest.mark.parametrize("domain", ["", MICROSOFT])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("at_run_time", [False, True])
def test_qdq(domain, dtype, axis, at_run_time):
    model = Model()
    shape = () if axis is None else ([3, 4, 5][axis],)
    scale = np.asarray(model.rng.uniform(2, 4, shape) / np.iinfo(dtype).max, f32)
    zero_point = random_array(model.rng, shape, dtype)
    x = model.input([3, 4, 5])
    if at_run_time:
        scale, zero_point = model.input(shape, sample=scale), model.input(shape, dtype, sample=zero_point)
    q = model.node("QuantizeLinear", x, scale, zero_point, axis=axis, domain=domain)
    y = model.node("DequantizeLinear", q, scale, zero_point, axis=axis, domain=domain)
    assert_exact(model, q, y)
    assert (operators(model, y) == ["quantize", "dequantize"]) != at_run_time


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bits(dtype):
    model = Model()
    weights = (np.arange(15).reshape(3, 5) - (8 if dtype == ml_dtypes.int4 else 0)).astype(dtype)
    w = model.node(
        "DequantizeLinear", weights, f32([0.5, 0.25, 3]), np.array([1, 0, 7]).astype(dtype), axis=0
    )
    assert_exact(model, w, model.qdq(model.input([3, 5]), 0.1, 3, dtype))


@pytest.mark.parametrize(("axis", "block_size"), [(0, 2), (1, 3), (-1, 7), (1, 100)])
def test_blocks(axis, block_size):
    model = Model()
    shape = [4, 7]
    shape[axis] = -(-shape[axis] // block_size)
    grid = model.rng.uniform(0.01, 0.05, shape).astype(f32), random_array(model.rng, shape, np.int8)
    q = model.node("QuantizeLinear", model.input([4, 7]), *grid, axis=axis, block_size=block_size)
    assert_exact(model, q, model.node("DequantizeLinear", q, *grid, axis=axis, block_size=block_size))


def test_scales_that_no_grid_has():
    model = Model()
    y = model.dequantize(model.input([3, 4], np.int8), [0.5, 0, -2], [1, 2, 3], axis=0)
    assert_exact(model, y, model.quantize(model.input([8]), -0.02, 5))


def test_float16_scales():
    model = Model()
    grid = np.float16(0.037), np.int8(-3)
    assert_exact(model, model.node("DequantizeLinear", model.input([256], np.int8), *grid))
    model = Model()
    assert_within_a_step(model, model.node("QuantizeLinear", model.input([256], np.float16), *grid))


def test_no_zero_point():
    model = Model()
    x = model.input([40])
    signed = model.node("QuantizeLinear", x, 0.01, output_dtype=TensorProto.INT16)
    bias = model.node("DequantizeLinear", np.int32([2**24 + 1, -(2**31), 2**31 - 1]), 0.3)
    assert_exact(model, model.node("QuantizeLinear", x, 0.01), signed, bias)


def test_float_weights_and_a_conv():
    model = Model()
    w = model.qdq(model.constant(random_array(model.rng, [4, 3, 3, 3])), [0.02, 0.03, 0.04, 0.05], axis=0)
    assert_within_a_step(model, model.quantize(model.node("Conv", model.qdq(model.input([1, 3, 9, 9])), w)))


def test_a_linear_layer_is_one_matmul():
    model = Model()
    y = model.quantize(model.gemm(model.qdq(model.input([6, 20])), 10))
    assert_within_a_step(model, y)
    assert [kind for kind in operators(model, y) if "quantize" not in kind] == ["matmul"]


def grid(scale, zero_point, dtype):
    """The zero point is counted from the middle of the type."""
    return f32(scale), (np.asarray(zero_point) + (128 if dtype == np.uint8 else 0)).astype(dtype)


def operand(model, shape, dtype, scale=0.05, zero_point=3):
    return model.input(shape, dtype), *grid(scale, zero_point, dtype)


def weights(model, shape, dtype, scale, zero_point=0):
    """Seven bits, because ONNX Runtime's AVX2 kernels saturate sums of two full products."""
    values = model.rng.integers(-63, 64, shape) + (128 if dtype == np.uint8 else 0)
    return values.astype(dtype), *grid(scale, zero_point, dtype)


TYPE_PAIRS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)]


@pytest.mark.parametrize(("dtype", "weight_dtype"), TYPE_PAIRS)
@pytest.mark.parametrize("scale", [0.01, [0.01, 0.02, 0.015, 0.005]])
def test_qlinear_conv(dtype, weight_dtype, scale):
    model = Model()
    operands = [*operand(model, [1, 4, 9, 8], dtype), *weights(model, [4, 2, 3, 3], weight_dtype, scale)]
    bias = np.int32([900, -4000, 0, 12345])
    y = model.node("QLinearConv", *operands, *grid(0.2, -7, dtype), bias, group=2, pads=[1, 0, 2, 1])
    assert_within_a_step(model, y)
    assert operators(model, y) == ["dequantize"] * 3 + ["conv", "quantize"]


@pytest.mark.parametrize(("dtype", "weight_dtype"), TYPE_PAIRS)
@pytest.mark.parametrize("scale", [0.01, [0.01, 0.02, 0.015]])
def test_qlinear_matmul(dtype, weight_dtype, scale):
    model = Model()
    b = weights(model, [16, 3], weight_dtype, scale, np.full(np.shape(scale), 2))
    y = model.node("QLinearMatMul", *operand(model, [2, 9, 16], dtype), *b, *grid(0.2, 1, dtype))
    assert_within_a_step(model, y)


@pytest.mark.parametrize("bias", [None, [900, -4000, 77], [[5000]], [[1000]] * 4 + [[-3000]] * 4])
@pytest.mark.parametrize(("transposed", "alpha"), [(0, 1.0), (1, 0.7)])
def test_qgemm(bias, transposed, alpha):
    model = Model()
    a = operand(model, [16, 8] if transposed else [8, 16], np.uint8)
    b = weights(model, [3, 16] if transposed else [16, 3], np.int8, [0.01, 0.02, 0.015], [0, 0, 0])
    operands = [*a, *b, bias and np.int32(bias)]
    attributes = {"alpha": alpha, "transA": transposed, "transB": transposed, "domain": MICROSOFT}
    assert_within_a_step(model, model.node("QGemm", *operands, *grid(0.2, 1, np.uint8), **attributes))
    assert_matches_onnxruntime(model, model.node("QGemm", *operands, **attributes))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("op", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 128, {}),
        ("QLinearLeakyRelu", 0.047, {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", 0.011, {"channels_last": 0}),
        ("QLinearGlobalAveragePool", 0.011, {"channels_last": 1}),
        ("QLinearAveragePool", 0.043, {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("QLinearAveragePool", 0.043, {"kernel_shape": [3, 2], "strides": [2, 1], "channels_last": 1}),
        ("QLinearSoftmax", 1 / 256, {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", 1 / 256, {"axis": 2, "opset": 11}),
    ],
)
def test_qlinear_unary(dtype, op, scale, attributes):
    model = Model()
    result = grid(scale, -128 if op == "QLinearSoftmax" else -5, dtype)
    y = model.node(op, *operand(model, [2, 6, 5, 7], dtype), *result, domain=MICROSOFT, **attributes)
    assert_within_a_step(model, y)


def test_qlinear_reduce_mean():
    """ONNX Runtime defines this operator but has no kernel for it, so numpy is the witness."""
    model = Model()
    operands = *operand(model, [4, 5, 7], np.int8, 0.5, 3), *grid(0.25, -1, np.int8)
    y = model.node("QLinearReduceMean", *operands, axes=[1], keepdims=0, domain=MICROSOFT)
    (x,) = model.feeds.values()
    expected = np.clip(np.round((x - 3.0).mean(1) * 2) - 1, -128, 127).astype(np.int8)
    assert_outputs(evaluate(model.build_untyped(y), [x]), [expected])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("op", ["QLinearAdd", "QLinearMul", "QLinearConcat", "QLinearWhere"])
def test_qlinear_joins(dtype, op):
    model = Model()
    a, b = operand(model, [4, 5, 6], dtype), operand(model, [4, 1, 6], dtype, 0.031, -9)
    result = grid(0.087, 4, dtype)
    if op == "QLinearConcat":
        y = model.node(op, *result, *a, *b, axis=1, domain=MICROSOFT)
    else:
        condition = [model.input([4, 5, 6], np.bool_)] if op == "QLinearWhere" else []
        y = model.node(op, *condition, *a, *b, *result, domain=MICROSOFT)
    assert_within_a_step(model, y)


def test_integer_sums_are_exact_beyond_float32():
    model = Model()
    x = model.input([1, 512, 3, 3], np.uint8, sample=model.rng.integers(200, 256, 4608))
    w = model.rng.integers(200, 256, [2, 512, 3, 3]).astype(np.uint8)
    conv = model.node("ConvInteger", x, w, np.uint8(7), np.uint8(2), pads=[1] * 4)
    rows = model.node("Reshape", x, [1, -1])
    product = model.node("MatMulInteger", rows, w.reshape(-1, 2), np.uint8(7), np.uint8([2, 9]))
    assert model.value(conv).min() > 2**24
    assert_exact(model, conv, product)


@pytest.mark.parametrize(("low", "high"), [(-3, 5), (1, 4), (-4, -1), (0, 0)])
def test_dynamic_quantize(low, high):
    model = Model()
    x = model.input([7, 9], sample=model.rng.uniform(low, high, 63))
    assert_exact(model, *model.node("DynamicQuantizeLinear", x, outputs=3))


@pytest.mark.parametrize("scale", [0.01, [0.01, 0.02, 0.015]])
def test_fused_dynamic_matmuls(scale):
    model = Model()
    b, b_scale, b_zero = weights(model, [16, 3], np.int8, scale, np.full(np.shape(scale), 2))
    x, bias = model.input([2, 5, 16]), f32([1, -2, 0.5])
    fused = model.node("DynamicQuantizeMatMul", x, b, b_scale, b_zero, bias, domain=MICROSOFT)
    a, a_scale, a_zero = model.node("DynamicQuantizeLinear", x, outputs=3)
    half = model.node("MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, bias, domain=MICROSOFT)
    assert_matches_onnxruntime(model, fused, half)
