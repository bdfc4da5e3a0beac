"""Float models run with the device's rounding. The witness is ONNX Runtime, node by node, with ml_dtypes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import corpus_files, npuc
from support.commands import compile_report, run_once
from support.onnx_models import Model, run_onnxruntime


def to_bf16(array):
    return array.astype(ml_dtypes.bfloat16).astype(np.float32) if array.dtype == np.float32 else array


def emulate(path, feeds, on_cpu=()):
    proto = onnx.load(path)
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer} | feeds
    for node in proto.graph.node:
        convert = np.asarray if node.name in on_cpu else to_bf16
        constants = [numpy_helper.from_array(convert(values[name]), name) for name in set(node.input)]
        graph = helper.make_graph(
            [node], "one", [], [onnx.ValueInfoProto(name=n) for n in node.output], constants
        )
        alone = helper.make_model(graph, opset_imports=proto.opset_import, ir_version=proto.ir_version)
        values |= zip(node.output, map(convert, run_onnxruntime(alone, {})), strict=True)
    return [values[output.name] for output in proto.graph.output]


@pytest.mark.parametrize(("target", "kept"), [("stx", []), ("ve2", []), ("ve2", ["first", "dense"])])
def test_offloaded_nodes_round_and_the_others_do_not(floats, tmp_path, target, kept):
    model, feeds = floats
    options = ["--target", target, *(f"--on-cpu={name}" for name in kept)]
    actual = run_once(tmp_path, model, feeds.values(), *options)
    emulated, exact = emulate(model, feeds, ["lrn", *kept]), run_onnxruntime(model, feeds)
    for result, expected, unrounded in zip(actual, emulated, exact, strict=True):
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)
        assert np.abs(result - unrounded).max() > 3e-4
    assert np.array_equal(actual[0], to_bf16(actual[0])) == ("dense" not in kept)
    assert not np.array_equal(actual[1], to_bf16(actual[1]))


def test_sums_accumulate_in_float32(tmp_path):
    """In bfloat16, adding 1 to 256 gives 256."""
    model = Model()
    x = model.input([1, 1024], sample=np.ones(1024))
    path = model.save(tmp_path / "m.onnx", model.node("MatMul", x, np.full((1024, 1), 1.001, np.float32)))
    assert run_once(tmp_path, path, model.feeds.values(), "--target", "stx")[0] == 1024


def test_a_subgraph_below_the_threshold_stays_float32(floats, tmp_path):
    model, feeds = floats
    actual = run_once(tmp_path, model, feeds.values(), "--target", "ve2", "--threshold-gops-percent", 100)
    np.testing.assert_allclose(actual[0], run_onnxruntime(model, feeds)[0], atol=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_quantized_layers_are_not_rounded(tmp_path, dtype):
    """Nor a Reshape of the input, a Relu without a pair before it, or Quark's Mul after a pool."""
    model = Model()
    x = model.qdq(model.node("Reshape", model.input([1, 256]), [1, 4, 8, 8]), dtype=dtype)
    x = model.qdq(model.node("Relu", model.conv(x, 8, 3)), dtype=dtype)
    y = model.qdq(model.node("Mul", model.node("GlobalAveragePool", x), 63 / 64), dtype=dtype)
    path = model.save(tmp_path / "m.onnx", x, y)
    assert compile_report(path, target="stx")["planning"]["device_data_type"] == np.dtype(dtype).name
    actual = run_once(tmp_path, path, model.feeds.values(), "--target", "stx")
    for name, result, expected in zip((x, y), actual, run_onnxruntime(path, model.feeds), strict=True):
        assert np.abs(result - expected).max() < 1.5 * model.scales[name]


def test_a_float_head_on_a_quantized_body(tmp_path):
    model = Model()
    body = model.qdq(model.conv(model.qdq(model.input([1, 4, 8, 8])), 8, 3))
    path = model.save(tmp_path / "m.onnx", body, model.node("Tanh", body))
    summary = npuc("compile", path, "--target", "ve2").stdout
    assert "Model data type: float32 and int8 quantized\nDevice data type: bfloat16 and int8\n" in summary
    quantized, head = run_once(tmp_path, path, model.feeds.values(), "--target", "ve2")
    assert not np.array_equal(quantized, to_bf16(quantized))
    np.testing.assert_array_equal(head, to_bf16(np.tanh(to_bf16(quantized))))


def test_verify_passes_and_states_its_bound(floats):
    lines = npuc("verify", floats[0], "--target", "ve2").stdout.splitlines()
    devices = {line.split()[-2]: line.split()[1] for line in lines if line.startswith("ok")}
    assert (devices["first"], devices["lrn"], devices["dense"]) == ("npu", "cpu", "npu")
    assert "bfloat16" in lines[-2] and "by 1% after it" in lines[-2] and lines[-1].startswith("Passed")


@pytest.mark.parametrize("model", corpus_files("onnx-float/mnist*.onnx"))
def test_trained_networks_verify(model):
    assert "Passed" in npuc("verify", model, "--target", "stx").stdout
