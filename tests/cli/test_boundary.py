"""`--io-layout` and `--io-type`: the model takes a camera's frame, and gives the same results."""

import numpy as np
import pytest

from support import npuc
from support.commands import SAME, compile_report, conv_layer, run_once
from support.onnx_models import Model, run_onnxruntime

IMAGE = (0.02, -7)
RESULT = (0.015, 5)


def to_nhwc(array):
    return np.ascontiguousarray(np.moveaxis(array, 1, -1))


def cpu_nodes(report):
    return [node["name"] for node in report["nodes"] if node["device"] == "cpu"]


def ports(report):
    return [(port["type"], port["shape"]) for port in report["inputs"] + report["outputs"]]


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    """Float NCHW at both ends, as PyTorch exports it, and the integers of its input."""
    model = Model()
    steps = model.rng.integers(-128, 128, [1, 3, 10, 12])
    x = model.qdq(model.input(steps.shape, name="image", sample=(steps - IMAGE[1]) * IMAGE[0]), *IMAGE)
    y = model.qdq(model.conv(conv_layer(model, x, 16, "first"), 6, 3, **SAME), *RESULT)
    return model.save(tmp_path_factory.mktemp("detector") / "m.onnx", y), model.feeds, steps


@pytest.mark.parametrize("target", ["ethos-u55-128", "cpu"])
@pytest.mark.parametrize(("io_type", "dtype", "shift"), [("integer", np.int8, 0), ("uint8", np.uint8, 128)])
def test_a_frame_needs_no_cpu_step(detector, tmp_path, target, io_type, dtype, shift):
    path, feeds, steps = detector
    options = ["--io-layout", "nhwc", "--io-type", io_type]
    report = compile_report(path, *options, target=target)
    name = np.dtype(dtype).name
    assert ports(report) == [(name, [1, 10, 12, 3]), (name, [1, 10, 12, 6])]
    grids = [(port["scale"], port["zero_point"] - shift) for port in report["inputs"] + report["outputs"]]
    np.testing.assert_allclose(grids, [IMAGE, RESULT], rtol=1e-6)
    if target != "cpu":
        assert cpu_nodes(report) == [] and report["cpu_calls"] == []

    (ours,) = run_once(tmp_path, path, [to_nhwc(steps + shift).astype(dtype)], "--target", target, *options)
    (plain,) = run_once(tmp_path, path, feeds.values(), "--target", target)
    np.testing.assert_array_equal(ours.astype(int) - shift, to_nhwc(np.round(plain / RESULT[0]) + RESULT[1]))
    assert np.abs(plain - run_onnxruntime(path, feeds)[0]).max() <= 1.01 * RESULT[0]
    npuc("verify", path, "--target", target, *options)


def test_a_float_model_with_integer_ends_exports_as_tflite(detector, tmp_path):
    command = ["export", detector[0], "--target", "imx93", "--format", "tflite", "-o", tmp_path / "m.tflite"]
    assert "integer" in npuc(*command, status=1).stderr
    npuc(*command, "--io-type", "int8", "--io-layout", "nhwc")


def test_each_form_is_its_own_cache_entry(detector):
    compile_report(detector[0], "--cache-key", "forms")
    report = compile_report(detector[0], "--cache-key", "forms", "--io-type", "int8")
    assert report["cache"]["status"] == "miss" and "io-type" in report["cache"]["reason"]
    assert ports(report)[0] == ("int8", [1, 3, 10, 12])


def test_what_is_already_nhwc_stays_and_integers_can_become_floats(tmp_path):
    model = Model()
    x = model.node("Transpose", model.input([1, 3, 5, 4], np.int8), perm=[0, 3, 1, 2])
    y = model.quantize(model.conv(model.dequantize(x, *IMAGE), 2, 1), *RESULT)
    path = model.save(tmp_path / "m.onnx", y)
    options = ["--io-layout", "nhwc", "--io-type", "float32"]
    assert ports(compile_report(path, *options)) == [("float32", [1, 3, 5, 4]), ("float32", [1, 3, 5, 2])]
    real = ((model.feeds["input0"].astype(np.float32) - IMAGE[1]) * IMAGE[0]).astype(np.float32)
    (ours,) = run_once(tmp_path, path, [real], "--target", "cpu", *options)
    expected = (to_nhwc(run_onnxruntime(path, model.feeds)[0]).astype(np.float32) - RESULT[1]) * RESULT[0]
    assert np.abs(ours - expected).max() <= 1.01 * RESULT[0]


def test_what_cannot_change_without_loss_is_named(tmp_path):
    model = Model()
    twice = model.input([1, 2, 2, 2], name="twice")
    total = model.node("Add", model.qdq(twice, 0.1), model.qdq(twice, 0.03), name="sum")
    wide = model.qdq(model.input([4], name="wide"), 0.001, 0, np.int16)
    mixed = model.node("Concat", model.qdq(wide, 0.1), model.qdq(wide, 0.2), axis=0, name="mixed")
    path = model.save(tmp_path / "m.onnx", total, mixed)
    result = npuc("compile", path, "--target", "cpu", "--io-layout", "nhwc", "--io-type", "uint8")
    for warning in (
        "io-layout: input 'twice' is float32[1,2,2,2], because no convolution",
        "io-type: input 'twice' is float32[1,2,2,2], because the model does not quantize",
        "io-type: input 'wide' is float32[4], because the model quantizes it to another width",
        "io-type: output 'sum_out' is float32",
        "io-type: output 'mixed_out' is float32",
    ):
        assert warning in result.stderr
