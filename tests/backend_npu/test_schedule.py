"""Whole networks: schedules differ from one memory system to the next, and results do not."""

import numpy as np
import pytest

from bench.vela import CONFIGURATIONS
from support import npuc
from support.offload import Layers, run_offloaded


def network(dtype):
    """Has sliced layers, residuals, more tables than SHRAM holds, and channels that bricks pad."""
    m = Layers(dtype)
    x = m.rounded(m.conv(m.source([1, 3, 24, 24]), 40, 3, pads=[1, 1, 1, 1]))
    for layer in range(10):
        y = m.rounded(m.conv(x, 40, 3, group=40 if layer % 2 else 1, pads=[1, 1, 1, 1]))
        y = m.rounded(m.node("LeakyRelu", y, alpha=0.1 + layer / 20))
        x = m.rounded(m.node("Add", x, y))
    wide = m.rounded(m.conv(x, 112, 3, strides=[2, 2], pads=[1, 1, 1, 1]))
    pooled = m.rounded(m.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    x = m.rounded(m.conv(m.rounded(m.node("Concat", wide, pooled, axis=1)), 200, 1))
    features = m.sink(x)
    x = m.rounded(m.node("GlobalAveragePool", x))
    logits = m.rounded(m.gemm(m.dequantize(m.like(m.node("Flatten", x), x)), 300))
    return m, [features, m.sink(m.node("Softmax", logits))]


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
def test_every_configuration_gives_the_same_bits(tmp_path, dtype):
    model, outputs = network(dtype)
    first, *others = (run_offloaded(tmp_path, model, outputs, target)[0] for target in CONFIGURATIONS)
    assert len(np.unique(first[0])) > 100
    for results in others:
        for result, expected in zip(results, first, strict=True):
            np.testing.assert_array_equal(result, expected)
    # Every layer against the reference, and the stored layers against the fused ones.
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u55-64")


def test_weight_buffers_save_cycles_and_change_no_bit(tmp_path):
    model, outputs = network(np.int8)
    runs = {
        sram: run_offloaded(tmp_path, model, outputs, "imx93", "--sram", sram) for sram in (16, 16384, 393216)
    }
    for sram, (results, report) in runs.items():
        assert report["memory"]["sram_bytes"] <= sram
        for result, expected in zip(results, runs[16][0], strict=True):
            np.testing.assert_array_equal(result, expected)
    cycles = [report["estimate"]["npu_cycles"] for _, report in runs.values()]
    assert cycles[0] > cycles[1] >= cycles[2]


def test_equal_weights_are_stored_once(tmp_path):
    def flash_bytes(uses):
        model = Layers()
        weights = model.weights([256, 256])
        outputs = [
            model.quantize(model.node("MatMul", model.source([1, 256], 0.1, 0), weights), 1)
            for _ in range(uses)
        ]
        return run_offloaded(tmp_path, model, outputs, "ethos-u55-128")[1]["memory"]["flash_bytes"]

    assert 0 < flash_bytes(3) - flash_bytes(1) < 1000
