"""A reason names what really keeps a node off the NPU, and its cure works."""

import numpy as np
import pytest

from support import npuc
from support.commands import compile_report, nodes_by_name
from support.onnx_models import Model, random_array

SHAPE = [1, 4, 6, 6]


def float_output(model, x, cured):
    y = model.conv(x, 4, 3, name="subject")
    return [model.qdq(y) if cured else y]


def float_second_input(model, x, cured):
    other = model.input(SHAPE)
    return [model.qdq(model.node("Sub", x, model.qdq(other) if cured else other, name="subject"))]


def float_reader(model, x, cured):
    y = model.conv(x, 4, 3, name="subject")
    rounded = model.qdq(y)
    return [rounded, model.node("Erf", rounded if cured else y)]


def two_grids(model, x, cured):
    y = model.conv(x, 4, 3, name="subject")
    scales = 1e-4, 1e-4 if cured else 3e-4  # on 16 bits, so that no 16-bit grid serves both
    return [model.qdq(y, scale, dtype=np.int16) for scale in scales]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (float_output, "its input is quantized, but its output stays float32"),
        (float_second_input, "its input 2 of 2 is float32"),
        (float_reader, "its output is also read as float32"),
        (two_grids, "its output is quantized in 2 ways"),
    ],
)
def test_a_half_quantized_node_names_the_tensor_at_fault(tmp_path, build, cause):
    def subject(cured):
        model = Model()
        path = model.save(tmp_path / "m.onnx", *build(model, model.qdq(model.input(SHAPE)), cured))
        return nodes_by_name(compile_report(path))["subject"]

    assert cause in subject(cured=False)["reason"]
    assert subject(cured=True)["device"] == "npu"


def test_dynamic_quantization_is_called_by_its_name(tmp_path):
    model = Model()
    x, scale, zero_point = model.node("DynamicQuantizeLinear", model.input([1, 8]), outputs=3)
    weights = random_array(model.rng, [8, 4], np.uint8)
    sums = model.node("MatMulInteger", x, weights, zero_point, np.uint8(128), name="subject")
    path = model.save(tmp_path / "m.onnx", model.node("Mul", model.node("Cast", sums, to=1), scale))
    assert "dynamic quantization" in nodes_by_name(compile_report(path))["subject"]["reason"]
    result = npuc("compile", path, "--target", "imx93")
    assert "is quantized dynamically" in result.stderr and "is quantized dynamically" in result.stdout


def test_a_fragment_of_a_cpu_node_is_no_subgraph(tmp_path):
    model = Model()
    y = model.node("LogSoftmax", model.qdq(model.input([2, 10])), name="subject")
    report = compile_report(model.save(tmp_path / "m.onnx", model.qdq(y)))
    assert [subgraph["device"] for subgraph in report["subgraphs"]] == ["cpu"]
    assert "LogSoftmax has no integer form" in nodes_by_name(report)["subject"]["reason"]
