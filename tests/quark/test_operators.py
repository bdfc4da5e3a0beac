"""Quark's own Q and DQ operators, against their definitions in NumPy."""

import ml_dtypes
import numpy as np
import pytest

from support.importer import Refused, assert_outputs, evaluate, import_model, operators
from support.onnx_models import Model

DIALECTS = [("com.amd.quark", "Extended"), ("com.vai.quantize", "Vitis")]
TYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.float16, ml_dtypes.bfloat16]


def pair(model, x, scale, zero_point, dialect=DIALECTS[0], **attributes):
    domain, prefix = dialect
    q = model.node(f"{prefix}QuantizeLinear", x, scale, zero_point, domain=domain, **attributes)
    return q, model.node(f"{prefix}DequantizeLinear", q, scale, zero_point, domain=domain, **attributes)


def define(x, scale, zero_point):
    dtype = zero_point.dtype
    if dtype.kind in "iu":
        q = np.clip(
            np.rint(x / scale).astype(np.int64) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max
        )
        return [q.astype(dtype), (q - zero_point).astype(np.float32) * scale]
    limit = 65504 if dtype == np.float16 else np.inf
    q = np.clip(x / scale + zero_point.astype(np.float32), -limit, limit).astype(dtype)
    return [q, (q.astype(np.float32) - zero_point.astype(np.float32)) * scale]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect[0])
@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_of_zero_point(dialect, dtype):
    model = Model()
    sample = model.rng.standard_normal((2, 3, 8)).astype(np.float32) * 10 ** np.arange(
        -1, 7, dtype=np.float32
    )
    x = model.input(sample.shape, sample=sample)
    scales, zero_points = np.float32([0.5, 0.37, 3]), np.array([0, 5, 100]).astype(dtype)
    outputs, expected = [], []
    for scale, zero_point in [(np.float32(1), zero_points[0]), (scales[1], zero_points[1])]:
        outputs += pair(model, x, scale, zero_point, dialect)
        expected += define(sample, scale, zero_point)
    outputs += pair(model, x, scales, zero_points, dialect)
    expected += define(sample, scales[:, None], zero_points[:, None])
    assert_outputs(evaluate(model.build_untyped(*outputs), [sample]), expected)


def test_the_float_presets_cost_only_two_casts():
    model = Model()
    _, y = pair(model, model.input([4]), 1.0, np.zeros((), ml_dtypes.bfloat16))
    assert [op for op in operators(model, y) if op != "output"] == ["cast", "cast"]


def test_they_are_counted_as_the_standard_pair():
    def rows(dialect):
        model = Model()
        _, x = pair(model, model.node("Relu", model.input([4]), name="relu"), 0.5, np.int8(0), dialect)
        outputs = model.node("Neg", x, name="neg"), model.node("Abs", x, name="abs")
        lines = import_model(model.build_untyped(*outputs), "--sources").stdout.splitlines()
        return [line.split("\t")[2:] for line in lines]

    assert rows(DIALECTS[0]) == rows(DIALECTS[1]) == rows(("", ""))


def test_a_zero_point_of_another_type_is_an_error():
    model = Model()
    x, zero = model.input([4], np.float16), np.zeros((), ml_dtypes.bfloat16)
    y = model.node("ExtendedDequantizeLinear", x, 1.0, zero, domain="com.amd.quark")
    with pytest.raises(Refused, match="the zero point is bfloat16, but the values are float16"):
        import_model(model.build_untyped(y))


@pytest.mark.parametrize(
    ("domain", "op", "advice"),
    [
        ("com.amd.quark", "BFPQuantizeDequantize", "a preset such as VINT8"),
        ("com.amd.quark", "MXQuantizeDequantize", "a preset such as VINT8"),
        ("com.vai.quantize", "BFPFixNeuron", "a preset such as VINT8"),
        ("com.vai.quantize", "MXFixNeuron", "a preset such as VINT8"),
        ("com.amd.quark", "ExtendedLSTM", "keep the standard operator"),
    ],
)
def test_the_others_are_refused_by_name(domain, op, advice):
    model = Model()
    y = model.node(op, model.input([1, 32]), domain=domain)
    with pytest.raises(Refused, match=rf"(?s)'{op}' \(domain {domain}.*{advice}"):
        import_model(model.build_untyped(y))
