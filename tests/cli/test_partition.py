"""Which nodes run where, why, and that the result stays the same."""

import numpy as np
import pytest

from support import npuc
from support.commands import (
    SAME,
    compile_report,
    conv_layer,
    nodes_by_name,
    norm_layer,
    npu_subgraphs,
    partition_config,
    run_once,
    write_json,
)
from support.onnx_models import Model, run_onnxruntime

pytestmark = pytest.mark.release_only

CONVS = ["long0", "long1", "long2", "heavy", "tiny"]


def offloaded(report):
    return [name for name in CONVS if nodes_by_name(report)[name]["device"] == "npu"]


def assert_consistent(report):
    for node in report["nodes"]:
        assert bool(node["reason"]) == (node["device"] == "cpu"), node
    for subgraph in report["subgraphs"]:
        own = [node for node in report["nodes"] if node["subgraph"] == subgraph["name"]]
        assert (subgraph["operators"], subgraph["ops"]) == (len(own), sum(node["ops"] for node in own))
        assert {node["device"] for node in own} <= {subgraph["device"]}
        assert bool(subgraph["reason"]) == (subgraph["device"] == "cpu")
    assert report["operators"]["total"] == len(report["nodes"])
    for what in ("operators", "ops"):
        assert report[what]["offloaded"] == sum(subgraph[what] for subgraph in npu_subgraphs(report))
        assert report[what]["offloaded"] <= report[what]["supported"] <= report[what]["total"]


def test_unsupported_nodes_split_the_graph(split):
    report = compile_report(split[0])
    assert_consistent(report)
    assert [subgraph["device"] for subgraph in report["subgraphs"]] == ["cpu", "npu"] * 3 + ["cpu"]
    assert offloaded(report) == CONVS
    norm = nodes_by_name(report)["norm0"]
    assert norm["rule"] == "operator" and "InstanceNormalization" in norm["reason"] and norm["cure"]


def test_a_fallback_is_never_silent(split):
    for _ in ("miss", "hit"):
        notes = npuc("compile", split[0], "--target", "imx93").stderr
        assert "node 'norm0' (InstanceNormalization) runs on the CPU" in notes


def test_only_the_outer_conversions_of_a_float_interface_stay_on_the_cpu(tmp_path):
    model = Model()
    y = conv_layer(model, model.qdq(model.input([1, 3, 8, 8])), 4, "conv")
    report = compile_report(model.save(tmp_path / "m.onnx", y))
    on_cpu = [node for node in report["nodes"] if node["device"] == "cpu"]
    assert [(node["op"], node["rule"]) for node in on_cpu] == [
        ("QuantizeLinear", "float-boundary"),
        ("DequantizeLinear", "float-boundary"),
    ]
    assert report["operators"] == {"total": 7, "supported": 5, "offloaded": 5}


def test_the_threshold_is_strict_and_takes_whole_subgraphs(split, tmp_path):
    free = compile_report(split[0])
    share = 100 * npu_subgraphs(free)[0]["ops"] / free["ops"]["total"]
    below = compile_report(split[0], "--threshold-gops-percent", share - 1e-6)
    assert offloaded(below) == CONVS[:4]
    above = compile_report(
        split[0], "--config", partition_config(tmp_path / "c.json", threshold_gops_percent=share + 1e-6)
    )
    assert_consistent(above)
    assert offloaded(above) == ["heavy"]
    assert [subgraph["name"] for subgraph in npu_subgraphs(above)] == ["npu_par_1"]
    assert (
        above["partition"]["below_threshold"] == 2 and above["ops"]["supported"] == free["ops"]["supported"]
    )
    reason = nodes_by_name(above)["long1"]["reason"]
    assert f"{share:.3f}%" in reason and "lower threshold_gops_percent" in reason


def test_a_subgraph_exactly_at_the_threshold_stays(integer):
    assert len(npu_subgraphs(compile_report(integer[0], "--threshold-gops-percent", 100))) == 1


def test_the_cap_keeps_the_most_ops(split):
    report = compile_report(split[0], "--max-num-partitions", 1)
    assert_consistent(report)
    assert offloaded(report) == ["heavy"]
    assert "max_num_partitions is 1" in nodes_by_name(report)["tiny"]["reason"]
    assert offloaded(compile_report(split[0], "--max-num-partitions", 2)) == CONVS[:4]


def test_under_a_vitis_ai_config_the_cap_keeps_the_most_operators(split, tmp_path):
    partition = {
        "name": "p",
        "plugin": "vaip-pass_vaiml_partition",
        "vaiml_config": {"max_num_partitions": 1},
    }
    config = write_json(
        tmp_path / "c.json", {"passes": [{"name": "i", "plugin": "vaip-pass_init"}, partition]}
    )
    assert offloaded(compile_report(split[0], "--config", config)) == CONVS[:3]


def test_on_cpu_by_name_and_by_type(split):
    report = compile_report(split[0], "--on-cpu", "long1")
    assert_consistent(report)
    assert offloaded(report) == ["long0", "long2", "heavy", "tiny"]
    assert "--on-cpu long1" in nodes_by_name(report)["long1"]["reason"]
    assert offloaded(compile_report(split[0], "--on-cpu", "Conv")) == []
    assert "did you mean 'heavy'" in npuc("compile", split[0], "--on-cpu", "hevy", status=1).stderr


def test_min_offload_is_a_gate(split, tmp_path):
    free = compile_report(split[0])
    share = 100 * free["ops"]["offloaded"] / free["ops"]["total"]
    arguments = ["compile", split[0], "--target", "imx93", "-o", tmp_path / "m.npuc", "--min-offload"]
    missed = npuc(*arguments, share + 0.01, status=3)
    assert "min-offload" in missed.stderr and "largest node on the CPU is 'norm1'" in missed.stderr
    assert not (tmp_path / "m.npuc").exists()
    npuc(*arguments, share - 0.01)
    assert (tmp_path / "m.npuc").exists()


def test_a_side_branch_joins_the_heaviest_subgraph(tmp_path):
    model = Model()
    x = model.qdq(model.input([1, 8, 8, 8]))
    side = conv_layer(model, x, 32, "side", kernel=1)
    main = conv_layer(
        model, norm_layer(model, conv_layer(model, x, 8, "early", kernel=1), "norm"), 32, "late"
    )
    nodes = nodes_by_name(
        compile_report(model.save(tmp_path / "m.onnx", model.qdq(model.node("Add", side, main))))
    )
    assert nodes["side"]["subgraph"] == nodes["late"]["subgraph"] != nodes["early"]["subgraph"]


@pytest.mark.parametrize(
    "options", [[], ["--max-num-partitions", 1], ["--on-cpu", "long1"], ["--on-cpu", "Conv"]]
)
def test_any_partition_computes_the_model(split, tmp_path, options):
    path, feeds = split
    npuc("verify", path, "--target", "ethos-u55-128", *options)
    (actual,) = run_once(tmp_path, path, feeds.values(), "--target", "ethos-u55-128", *options)
    (expected,) = run_onnxruntime(path, feeds)
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.999


def test_a_float_model_runs_on_the_cpu_and_is_told_to_quantize(tmp_path):
    model = Model()
    weights = model.rng.standard_normal([4, 3, 3, 3]).astype(np.float32)
    path = model.save(tmp_path / "m.onnx", model.node("Conv", model.input([1, 3, 8, 8]), weights, **SAME))
    result = npuc("compile", path, "--target", "ethos-u55-128")
    assert "npuc: warning:" in result.stderr
    assert "must be quantized first" in result.stderr and "must be quantized first" in result.stdout
    (actual,) = run_once(tmp_path, path, model.feeds.values(), "--target", "ethos-u55-128")
    np.testing.assert_allclose(actual, run_onnxruntime(path, model.feeds)[0], atol=1e-5)
    assert npuc("compile", path, "--target", "cpu").stderr == ""


def test_sram_is_met_or_the_least_is_stated(integer, tmp_path):
    path, feeds = integer
    fast = compile_report(path, target="ethos-u55-128")["memory"]["sram_bytes"]
    least = compile_report(path, "--optimize", "size", target="ethos-u55-128")["memory"]["sram_bytes"]
    assert least < fast
    missed = npuc("compile", path, "--target", "ethos-u55-128", "--sram", least - 1, status=3)
    assert f"needs at least {least} bytes" in missed.stderr
    (expected,) = run_once(tmp_path, path, feeds.values(), "--target", "ethos-u55-128")
    for limit in (least, fast - 1):
        report = compile_report(path, "--sram", limit, target="ethos-u55-128")
        assert report["memory"]["sram_bytes"] <= limit and len(report["subgraphs"]) == 1
        (actual,) = run_once(tmp_path, path, feeds.values(), "--target", "ethos-u55-128", "--sram", limit)
        np.testing.assert_array_equal(actual, expected)


def test_a_gemm_with_alpha_and_beta_is_offloaded(tmp_path):
    model = Model()
    y = model.gemm(model.qdq(model.input([2, 24])), 9, alpha=0.3, beta=2.0, name="gemm")
    path = model.save(tmp_path / "m.onnx", model.quantize(y))
    assert nodes_by_name(compile_report(path))["gemm"]["device"] == "npu"
    (actual,) = run_once(tmp_path, path, model.feeds.values(), "--target", "imx93")
    np.testing.assert_allclose(actual.astype(int), run_onnxruntime(path, model.feeds)[0], atol=1)


@pytest.mark.parametrize("target", ["cpu", "imx93"])
@pytest.mark.parametrize("layer", ["conv", "gemm"])
def test_an_unfolded_batch_normalization_joins_its_layer(tmp_path, layer, target):
    model = Model()
    x = model.qdq(model.input([1, 8, 6, 6] if layer == "conv" else [5, 32]))
    y = model.conv(x, 6, 3, name="layer") if layer == "conv" else model.gemm(x, 6, name="layer")
    gamma = np.float32([1.5, -0.7, 0, 0.2, -2, 1e-6])
    beta, mean, variance = model.rng.uniform(0.2, 1, [3, 6]).astype(np.float32)
    y = model.node("BatchNormalization", y, gamma, beta, mean, variance, name="norm")
    path = model.save(tmp_path / "m.onnx", model.quantize(model.node("Relu", y)))
    nodes = nodes_by_name(compile_report(path))
    assert nodes["layer"]["device"] == nodes["norm"]["device"] == "npu"
    npuc("verify", path, "--target", target)
    (actual,) = run_once(tmp_path, path, model.feeds.values(), "--target", target)
    np.testing.assert_allclose(actual.astype(int), run_onnxruntime(path, model.feeds)[0], atol=1)
