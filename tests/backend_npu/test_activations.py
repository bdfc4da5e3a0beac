"""An activation that is spelt out, and rounded at every step, is one exact table inside its convolution."""

import json

import numpy as np

from support import npuc, tool
from support.offload import Layers, offload_errors


def chain(m, x, *steps):
    """Each step is an operator and its other operands."""
    for op, *operands in steps:
        x = m.rounded(m.node(op, x, *(np.float32(y) if isinstance(y, int | float) else y for y in operands)))
    return x


def silu(m, x):
    return chain(m, x, ["Sigmoid"], ["Mul", x])


ACTIVATIONS = [
    silu,
    lambda m, x: silu(m, silu(m, chain(m, x, ["Mul", 1.7], ["Add", 0.3]))),
    lambda m, x: chain(m, x, ["Add", 3], ["Clip", 0, 6], ["Mul", x], ["Div", 6]),
    lambda m, x: chain(m, x, ["HardSigmoid"], ["Mul", x]),
    lambda m, x: chain(m, x, ["Softplus"], ["Tanh"], ["Mul", x]),
    lambda m, x: chain(m, x, ["Div", 2**0.5], ["Erf"], ["Add", 1], ["Mul", chain(m, x, ["Mul", 0.5])]),
    lambda m, x: chain(
        m, x, ["Pow", 3], ["Mul", 0.045], ["Add", x], ["Mul", 0.8], ["Tanh"], ["Add", 1], ["Mul", x]
    ),
    lambda m, x: chain(m, x, ["Mul", 0.1], ["Max", x]),
    lambda m, x: chain(m, x, ["Relu"], ["Mul", x]),
    lambda m, x: chain(m, x, ["Neg"], ["Exp"], ["Add", 1], ["Reciprocal"], ["Mul", x]),
]


def test_spelt_out_activations_cost_no_operation(tmp_path):
    model, outputs = Layers(), []
    for activation in ACTIVATIONS:
        # The convolution rounds nothing, so every integer comes out of it and any error is the table's.
        x = model.dequantize(model.input([1, 1, 1, 256], np.int8, sample=np.arange(-128, 128)), 2**-5)
        y = model.node("Conv", x, model.dequantize(np.ones([1, 1, 1, 1], np.int8), 1))
        outputs.append(model.sink(activation(model, model.qdq(y, 2**-5))))
    assert not any(error.any() for error in offload_errors(tmp_path, model, outputs, "ethos-u55-128"))
    signatures = tool("ethos_signatures", tmp_path / "model.npuc").stdout.splitlines()
    assert signatures == ["CONV int8 -> int8 natural table"] * len(ACTIVATIONS)


def test_a_long_sum_before_a_leaky_relu_is_made_once(tmp_path):
    """AMD Quark puts no rounding between the two."""
    model = Layers()
    y = model.node("LeakyRelu", model.conv(model.source([1, 64, 12, 12]), 32, 3), alpha=0.1)
    output = model.quantize(y, np.abs(model.value(y)).max() / 127)
    (error,) = offload_errors(tmp_path, model, [output], "ethos-u55-128")
    assert np.abs(error).max() <= 1 and np.count_nonzero(error) < error.size / 100
    report = json.loads(
        npuc("compile", tmp_path / "model.onnx", "--target", "ethos-u55-128", "--json").stdout
    )
    assert report["memory"]["flash_bytes"] < 1.5 * 64 * 32 * 9, "the weights are stored twice"
    assert "CONV int8 -> int16 natural" in tool("ethos_signatures", tmp_path / "model.npuc").stdout
