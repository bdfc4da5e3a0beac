"""Whole networks: schedules differ from one memory system to the next, and results do not."""

import re

import numpy as np
import pytest

from bench.vela import CONFIGURATIONS
from support import npuc
from support.offload import Layers, run_offloaded
from support.schedules import Subject, layers_of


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


SAME = {"pads": [1, 1, 1, 1]}


def bottlenecks(size=32, depth=16, wide=96, count=2):
    """Inverted residual blocks, whose wide tensors are the largest by far."""
    m = Layers()
    x = m.source([1, depth, size, size])
    for _ in range(count):
        y = m.rounded(m.conv(m.rounded(m.conv(x, wide, 1)), wide, 3, group=wide, **SAME))
        output = m.sink(m.node("Add", x, m.rounded(m.conv(y, depth, 1))))
        x = m.dequantize(output)
    m.nodes.pop()
    return m, [output]


def compile_nhwc(folder, model, outputs, target, *options):
    """As a camera delivers it, so that no change of layout adds to the memory."""
    subject = Subject(folder, model, outputs, target)
    subject.arguments += ["--io-layout", "nhwc"]
    for name, sample in model.feeds.items():
        np.save(folder / f"{name}.npy", sample.transpose(0, 2, 3, 1))
    return subject.compile_exactly(*options)


def test_a_cascade_spans_a_residual_block_and_overwrites_its_input(tmp_path):
    report = compile_nhwc(tmp_path, *bottlenecks(), "ethos-u55-128", "--optimize", "size")
    # One narrow tensor, three wide rows for the window, one for its result, and a few narrow rows.
    assert report["memory"]["sram_bytes"] <= 32 * 32 * 16 + 4 * 32 * 96 + 6 * 32 * 16
    groups = report["schedule"]["groups"]
    assert [[layer["op"] for layer in group["layers"]] for group in groups] == [["Conv"] * 3 + ["Add"]] * 2
    assert all(group["cascade"] and group["overlap_bytes"] > 0 for group in groups)


def test_a_long_chain_of_equal_layers_needs_little_more_than_one_tensor(tmp_path):
    model = Layers()
    x = model.source([1, 16, 32, 32])
    for _ in range(12):
        x = model.rounded(model.conv(x, 16, 3, **SAME))
    report = compile_nhwc(tmp_path, model, [model.like(x, x)], "ethos-u55-128", "--optimize", "size")
    assert report["memory"]["sram_bytes"] <= (32 + 4) * 32 * 16


def test_an_elementwise_operation_runs_in_place(tmp_path):
    model = Layers()
    output = model.sink(model.node("Add", model.source([1, 4096]), model.source([1, 4096])))
    report = Subject(tmp_path, model, [output], "ethos-u55-128").compile_exactly()
    assert (report["memory"]["sram_bytes"], report["estimate"]["operations"]) == (2 * 4096, 1)


def test_branches_are_ordered_for_the_least_memory(tmp_path):
    model = Layers()
    x = model.source([1, 16])
    wide = [model.rounded(model.gemm(x, 2048)) for _ in range(4)]  # as written, all four are held at once
    outputs = [model.sink(model.gemm(y, 16)) for y in wide]
    report = Subject(tmp_path, model, outputs, "ethos-u55-128").compile_exactly("--optimize", "size")
    assert report["memory"]["sram_bytes"] <= 2048 + 5 * 16


def test_a_classifier_is_fetched_while_earlier_layers_run(tmp_path):
    def cycles(classes):
        model = Layers()
        x = model.source([1, 64, 16, 16])
        for _ in range(6):
            x = model.rounded(model.conv(x, 64, 3, **SAME))
        x = model.rounded(model.node("GlobalAveragePool", x))
        output = model.sink(model.gemm(model.dequantize(model.like(model.node("Flatten", x), x)), classes))
        return Subject(tmp_path, model, [output], "ethos-u55-128").compile_exactly()["estimate"]["npu_cycles"]

    # From flash, each of the added weights would take a cycle. That is longer than any one layer before.
    assert cycles(16 + 2048) - cycles(16) < 2048 * 64 / 2


def test_weights_that_many_layers_use_are_fetched_once(tmp_path):
    model = Layers()
    x, weights = model.source([1, 128], 0.03, 0), model.weights([128, 128], magnitude=0.15)
    for _ in range(8):
        x = model.qdq(model.node("MatMul", x, weights), 0.03, 0)
    report = Subject(tmp_path, model, [model.like(x, x)], "ethos-u55-128").compile_exactly()
    assert report["estimate"]["external_port_bytes"] < 1.25 * 128 * 128


def test_feature_maps_stay_out_of_dram_and_a_narrow_input_is_staged(tmp_path):
    model = Layers()
    x = model.rounded(model.conv(model.source([1, 3, 64, 64]), 32, 3, strides=[2, 2], **SAME))
    for _ in range(3):
        x = model.rounded(model.conv(x, 32, 3, **SAME))
    output = model.sink(model.conv(x, 8, 1))
    report = compile_nhwc(tmp_path, model, [output], "ethos-u65-256")
    assert layers_of(report)[0]["stages_input"]
    unavoidable = 64 * 64 * 3 + 32 * 32 * 8 + report["memory"]["flash_bytes"]
    assert report["estimate"]["external_port_bytes"] < 1.25 * unavoidable


def test_softmax_does_not_hold_all_its_words_at_once(tmp_path):
    model = Layers()
    output = model.sink(model.node("Softmax", model.source([4096, 32])))
    report = Subject(tmp_path, model, [output], "ethos-u55-128").compile_exactly("--optimize", "size")
    assert report["memory"]["sram_bytes"] < 4 * 4096 * 32
    assert [layer["op"] for layer in layers_of(report)] == ["Softmax"]


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256"])
def test_a_safe_schedule_lets_nothing_overlap(tmp_path, target):
    model, outputs = network(np.int8)
    # Its weights and its table are two transfers in a row.
    gate = model.node("Sigmoid", model.rounded(model.conv(model.source([1, 32, 24, 24]), 32, 3)))
    subject = Subject(tmp_path, model, [*outputs, model.sink(gate)], target)
    fast, safe = subject.compile(), subject.compile("--safe-schedule")
    assert safe["estimate"]["npu_cycles"] > fast["estimate"]["npu_cycles"]
    assert not any(group["cascade"] or group["overlap_bytes"] for group in safe["schedule"]["groups"])
    listing = subject.listing()
    assert set(re.findall(r"dependency (\d)", listing)) == {"0"}
    running = None
    for name, rest in re.findall(r"^ +\d+  ([A-Z_]+)(.*)", listing, re.M):
        if name.endswith("_WAIT"):
            running = None if (name, rest) == (running, " 0") else running
        elif name != "STOP":
            assert running is None
            running = "DMA_WAIT" if name == "DMA_START" else "KERNEL_WAIT"


@pytest.mark.release_only
def test_subgraphs_share_constants_and_cpu_levels_share_streams(tmp_path):
    def subject(uses):
        model = Layers()
        x, weights = model.source([1, 32, 24, 24]), model.weights([32, 32, 3, 3], magnitude=0.06)
        for _ in range(uses):
            x = model.qdq(model.node("Conv", x, weights, **SAME), 0.03, 0)
            x = model.qdq(model.node("MaxPool", x, kernel_shape=[3, 3], **SAME), 0.03, 0)
        result = Subject(tmp_path, model, [model.like(x, x)], "ethos-u55-128")
        result.arguments += ["--on-cpu", "MaxPool"]
        return result

    twice = subject(2).compile()["memory"]["npu_constant_bytes"]
    often = subject(4)
    report = often.compile("--optimize", "size")
    assert (report["partition"]["offloaded"], report["memory"]["npu_constant_bytes"]) == (4, twice)
    on_the_board = often.listing()
    often.compile("--optimize", "size", "--cpu", "host")
    assert often.listing() == on_the_board


def test_the_summary_shows_the_schedule(tmp_path):
    subject = Subject(tmp_path, *bottlenecks(count=1), "ethos-u55-128")
    report = subject.compile("--optimize", "size")
    summary = npuc("compile", *subject.arguments, "--optimize", "size").stdout
    rows = summary.split("\nSchedule (")[1].split("\n\n")[0].splitlines()[2:]
    for row, layer in zip(rows, layers_of(report), strict=True):
        assert all(
            text in row for text in (f"{layer['cycles']:,}", layer["bound"], layer["name"], layer["op"])
        )
    assert re.search(r" / .*\(Conv\), \d-row stripes into a \d-row ring", summary)
