"""Dropping channels changes no bit on either device, and verify still checks what is left."""

import json

import numpy as np
import pytest

from tests.support import corpus_files, npuc
from tests.support.offload import Layers


def half_dead_conv(m, x, channels, kernel, group=1, **attributes):
    """Every third output has no weights, and every fifth a bias that the Relu behind it always clamps."""
    values = m.rng.integers(-127, 128, [channels, m.value(x).shape[1] // group, kernel, kernel])
    values[::3] = 0
    scales = m.rng.uniform(0.5, 1.5, channels).astype(np.float32) / 100 / np.sqrt(values[0].size)
    bias = m.rng.uniform(-0.5, 1, channels) - 2000 * (np.arange(channels) % 5 == 1)
    steps = m.scales[x] * scales
    w = m.dequantize(values.astype(np.int8), scales, axis=0)
    b = m.dequantize((bias / steps).clip(-(2**30), 2**30).astype(np.int32), steps, axis=0)
    return m.rounded(m.node("Relu", m.node("Conv", x, w, b, group=group, **attributes)))


def network():
    m = Layers()
    x = half_dead_conv(m, m.source([1, 3, 12, 12]), 24, 3)
    y = half_dead_conv(m, half_dead_conv(m, x, 48, 1), 48, 3, group=48, pads=[1, 1, 1, 1])
    x = m.rounded(m.node("Add", x, half_dead_conv(m, y, 24, 1)))
    x = half_dead_conv(m, m.rounded(m.node("Sigmoid", x)), 30, 3)
    x = m.rounded(m.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2]))
    return m, m.sink(m.conv(x, 16, 1))


def run(folder, path, target, drops):
    """The first output and the report."""
    config = folder / "config.json"
    passes = [{"name": "init", "config": {} if drops else {"drop-channels": False}}, {"name": "partition"}]
    config.write_text(json.dumps({"passes": passes}))
    options = [path, "--target", target, "--config", config]
    npuc("run", *options, "--input", folder / "x.npy", "--output", folder)
    return np.load(folder / "output_0_0.npy"), json.loads(npuc("compile", *options, "--json").stdout)


@pytest.mark.parametrize("target", ["ethos-u55-128", "cpu"])
def test_the_bits_stay_and_the_weights_shrink(tmp_path, target):
    model, output = network()
    path = model.save(tmp_path / "model.onnx", output)
    np.save(tmp_path / "x.npy", *model.feeds.values())
    (result, report), (expected, whole) = (run(tmp_path, path, target, drops) for drops in (True, False))
    assert len(np.unique(expected)) > 50
    np.testing.assert_array_equal(result, expected)
    assert report["memory"]["flash_bytes"] < 0.9 * whole["memory"]["flash_bytes"]
    if target != "cpu":
        assert npuc("verify", path, "--target", target).stdout.count("(Conv)") == 6


@pytest.mark.parametrize("path", corpus_files("tflite/mlperf_vww_int8.tflite"))
def test_the_wake_words_model_loses_a_third_of_its_flash(tmp_path, path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(-128, 128, [1, 96, 96, 3], np.int8))
    (result, report), (expected, whole) = (run(tmp_path, path, "ethos-u55-128", x) for x in (True, False))
    np.testing.assert_array_equal(result, expected)
    assert report["memory"]["flash_bytes"] < 2 / 3 * whole["memory"]["flash_bytes"]
