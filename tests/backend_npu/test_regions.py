"""Operators with no QuantizeLinear between them, and recurrent cells, wholly on the simulator."""

import numpy as np
import pytest

from support import npuc
from support.commands import compile_report, run_once
from support.layer_cases import check_layers
from support.offload import Layers, offload_errors, run_offloaded
from support.onnx_models import run_onnxruntime

IMAGE, HIDDEN = [1, 32, 8, 8], 24


def convolved(m):
    return m.conv(m.source(IMAGE), 32, 3, pads=[1, 1, 1, 1])


def silu(m):
    y = convolved(m)
    return m.sink(m.node("Mul", y, m.node("Sigmoid", y)))


def squared_difference(m):
    difference = m.node("Sub", m.source([9, 40]), m.source([40]))
    return m.sink(m.node("Mul", difference, difference))


def state(m):
    limits = np.iinfo(m.dtype)
    return m.source([1, 12, HIDDEN], 1 / 128, (limits.min + limits.max + 1) // 2)


def recurrent(op, gates, states, **attributes):
    """One step, with quantized inputs, weights and states around the ONNX operator."""

    def build(m):
        w, r = (m.weights([1, gates * HIDDEN, size], magnitude=size**-0.5) for size in (16, HIDDEN))
        bias = m.rng.uniform(-0.5, 0.5, [1, 2 * gates * HIDDEN]).astype(np.float32)
        inputs = [m.source([1, 12, 16]), w, r, bias, None, *(state(m) for _ in range(states))]
        return m.sink(m.node(op, *inputs, hidden_size=HIDDEN, **attributes))

    return build


REGIONS = {
    "conv_add": lambda m: m.sink(m.node("Add", convolved(m), m.source(IMAGE))),
    "conv_relu_sub": lambda m: m.sink(m.node("Sub", m.source(IMAGE), m.node("Relu", convolved(m)))),
    "conv_silu": silu,
    "conv_hard_swish": lambda m: m.sink(m.node("HardSwish", convolved(m))),
    "conv_gelu": lambda m: m.sink(m.node("Gelu", convolved(m))),
    "conv_tanh": lambda m: m.sink(m.node("Tanh", convolved(m))),
    "sum_of_three": lambda m: m.sink(m.node("Sum", *(m.source([9, 40]) for _ in range(3)))),
    "mean_of_four": lambda m: m.sink(m.node("Mean", *(m.source([9, 40]) for _ in range(4)))),
    "squared_difference": squared_difference,
    "gate": lambda m: m.sink(m.node("Mul", m.source([9, 40]), m.node("Sigmoid", m.source([9, 40])))),
    "lstm": recurrent("LSTM", 4, 2),
    "gru": recurrent("GRU", 3, 1, linear_before_reset=1),
}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_unrounded_values_between_operators(tmp_path, dtype):
    check_layers(tmp_path, REGIONS, dtype, "ethos-u55-128", steps=1)
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u55-128")


def test_a_function_that_jumps_gets_no_rounded_argument(tmp_path):
    """Every pair of integers is tried, so some sums lie within a 16-bit step of a jump of 1.35 steps."""
    m = Layers()
    pairs = np.meshgrid(np.arange(-128, 128), np.arange(-128, 128))
    a, b = (m.input([256, 256], np.int8, sample=sample) for sample in pairs)
    outputs = [
        m.quantize(m.node(op, m.node("Add", m.dequantize(a, scale), m.dequantize(b, 0.02713))), 1 / 1.35)
        for op, scale in [("Floor", 0.03137), ("Ceil", 0.03519), ("Round", 0.02371)]
    ]
    total = m.node("Add", m.dequantize(a, 0.03), m.dequantize(b, 0.030001))
    cliffs = [
        m.node("Clip", m.node("Mul", m.node("Sub", total, at), 1e7), 0.0, 1.0) for at in (-3.0, 0.0, 3.0)
    ]
    outputs.append(m.quantize(m.node("Sum", *cliffs), 1 / 1.35))
    path = m.save(tmp_path / "m.onnx", *outputs)
    results = run_once(tmp_path, path, m.feeds.values(), "--target", "ethos-u55-128")
    for result, expected in zip(results, run_onnxruntime(path, m.feeds), strict=True):
        assert np.abs(result.astype(int) - expected).max() <= 1


def test_a_cpu_target_keeps_the_floats(tmp_path):
    m = Layers()
    path = m.save(tmp_path / "m.onnx", silu(m))
    ran = {target: compile_report(path, target=target)["time_ms"] for target in ("cpu", "imx93")}
    assert "round-intermediates" in ran["imx93"] and "round-intermediates" not in ran["cpu"]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
def test_a_cell_that_a_quantizer_wrote_node_by_node(tmp_path, dtype):
    """Errors add up along the chain, so each layer is judged on its own inputs."""
    m = Layers(dtype)

    def step(op, *inputs):
        return m.rounded(m.node(op, *inputs))

    x, hidden, memory = m.source([4, 16]), m.source([4, HIDDEN]), m.source([4, HIDDEN])
    sums = step("Add", *(m.rounded(m.gemm(source, 4 * HIDDEN)) for source in (x, hidden)))
    parts = [
        m.dequantize(m.like(part, sums)) for part in m.node("Split", sums, outputs=4, axis=1, num_outputs=4)
    ]
    keep, admit, emit = (step("Sigmoid", part) for part in parts[:3])
    memory = step("Add", step("Mul", keep, memory), step("Mul", admit, step("Tanh", parts[3])))
    run_offloaded(tmp_path, m, [m.sink(m.node("Mul", emit, step("Tanh", memory)))], "ethos-u55-128")
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u55-128")


@pytest.mark.parametrize(
    ("ops", "reach"), [(["Log"], 9), (["Sqrt"], 3), (["Sqrt", "Reciprocal"], 64), (["Sqrt", "Reciprocal"], 5)]
)
def test_sixteen_bit_functions_that_are_steep_at_zero(tmp_path, ops, reach):
    """The last saturates, and so has a corner as well."""
    m = Layers(np.int16)
    y = m.dequantize(m.input([32767], np.int16, sample=np.arange(1, 32768)), 2**-12)
    for op in ops:
        y = m.node(op, y)
    (error,) = offload_errors(tmp_path, m, [m.quantize(y, reach / 32768, 0, np.int16)], "ethos-u55-128")
    assert abs(error).max() <= 8
    assert abs(error.mean()) < 0.1
