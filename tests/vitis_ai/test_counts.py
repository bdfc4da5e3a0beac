"""On planning targets, operators and OPs are AMD's: its published totals, after ONNX Runtime's rewrites."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from support import npuc
from support.commands import compile_report, nodes_by_name
from support.onnx_models import Model
from vitis_ai.networks import ResNet, vitis_config

PUBLISHED_SUMMARY = """\
--------- Final Summary of VAIML Pass ----------
OS: <os>
VAIP commit: <40 hex>
Model: <path>
Model signature: <32 hex>
Device: ve2
Model data type: int8 quantized
Device data type: int8
Number of operators in the model: 493
GOPs of the model: 8.09703
Number of operators supported by VAIML: 491 (99.594%)
GOPs supported by VAIML: 8.096 (99.993%)
Number of subgraphs supported by VAIML: 1
Number of operators offloaded by VAIML: 491 (99.594%)
GOPs offloaded by VAIML: 8.096 (99.993%)
Number of subgraphs offloaded by VAIML: 1
Number of subgraphs with compilation errors (fall back to CPU): 0
Number of subgraphs below 20% GOPs threshold (fall back to CPU): 0
Number of subgraphs above max number of subgraphs allowed(7): 0 (fall back to CPU)
Stats for offloaded subgraphs
Subgraph vaiml_par_0 stats:
    Type: npu
    Operators: 491 (99.594%)
    GOPs : 8.096 (99.993%)  OPs: 8,096,419,216
"""


@pytest.mark.release_only
def test_resnet_50_in_vint8_gives_the_published_summary(tmp_path):
    model = ResNet("vint8").write(tmp_path / "resnet.onnx", "v1", [3, 4, 6, 3])
    config = vitis_config(tmp_path / "c.json", device="ve2-xc2ve3858", threshold_gops_percent=20)
    npuc("compile", model, "--config", config, "--cache-dir", tmp_path, "--cache-key", "k")
    summary = (tmp_path / "k" / "final-vaiml-pass-summary.txt").read_text().replace(str(model), "<path>")
    summary = re.sub("[0-9a-f]{32}", "<32 hex>", re.sub("[0-9a-f]{40}", "<40 hex>", summary))
    assert re.sub("Linux (X64|ARM64)", "<os>", summary).split("\n\n")[0] + "\n" == PUBLISHED_SUMMARY


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("form", "size", "shape", "operators", "ops"),
    [
        ("float", 224, ("basic", [2, 2, 2, 2]), 49, 3_643_881_552),
        ("batch-norm", 224, ("v1", [3, 4, 6, 3]), 122, 7_768_063_056),
        ("float", 32, ("torchvision", [3, 4, 6, 3], (64, 10)), 124, 167_999_964),
    ],
    ids=["resnet-18", "resnet-50-v1", "cifar-resnet-50"],
)
def test_float_resnets_give_the_published_totals(tmp_path, form, size, shape, operators, ops):
    model = ResNet(form, size).write(tmp_path / "resnet.onnx", *shape)
    report = compile_report(model, "--no-cache", target="stx")
    model.unlink()
    assert report["operators"] == dict.fromkeys(["total", "supported", "offloaded"], operators)
    assert report["ops"] == dict.fromkeys(["total", "supported", "offloaded"], ops)


def test_the_slips_are_kept_for_amd_targets_alone(tmp_path):
    model = Model()
    x = model.node("Gemm", model.input([1, 64]), np.ones((10, 64), np.float32), name="dense", transB=1)
    path = model.save(tmp_path / "m.onnx", model.node("Sigmoid", x, name="sigmoid"))
    amd, ours = (nodes_by_name(compile_report(path, target=target)) for target in ("ve2", "cpu"))
    assert (amd["dense"]["ops"], amd["sigmoid"]["ops"]) == (2 * 10 * (10 + 1), 0)
    assert ours["dense"]["ops"] == 2 * 10 * (64 + 1) and ours["sigmoid"]["ops"] > 0


def conv(model, x, name=None):
    return model.node("Conv", x, model.rng.standard_normal((4, 4, 1, 1)).astype(np.float32), name=name)


def batch_norm(model, x):
    return model.node("BatchNormalization", x, *[np.ones(4, np.float32)] * 4, name="norm")


def scaled_and_shifted(model, x):
    channels = np.arange(2, 6, dtype=np.float32).reshape(4, 1, 1)
    return [
        model.node("Add", model.node("Mul", batch_norm(model, conv(model, x, "conv")), channels), channels)
    ]


def shared_convolution(model, x):
    y = conv(model, x)
    return [batch_norm(model, y), y]


def shifted_by_position(model, x):
    return [model.node("Add", conv(model, x), np.arange(6, dtype=np.float32))]


def computed_shape(model, x):
    batch = model.node("Slice", model.node("Shape", x), [0], [1])
    return [model.node("Reshape", model.node("Relu", x), model.node("Concat", batch, [-1], axis=0))]


def identities(model, x):
    y = model.node("Identity", model.node("Dropout", model.node("Relu", x)))
    return [model.node("Tanh", y)]


def dense_layer(model, x):
    product = model.node("MatMul", model.node("Flatten", x), np.ones((144, 3), np.float32))
    return [model.node("Add", product, np.arange(3, dtype=np.float32))]


def shared_dequantize(model, x):
    y = model.qdq(x)
    return [model.qdq(model.node("Add", model.qdq(model.node("Tanh", y)), y))]


def pair_for_each_reader(model, x):
    def pair(y):
        return model.node("DequantizeLinear", model.node("QuantizeLinear", y, *grid), *grid)

    y, grid = model.node("Relu", x), [model.constant(0.5), model.constant(0, np.int8)]
    return [model.node("Tanh", pair(y)), model.node("Exp", pair(y)), model.node("Neg", model.qdq(y, 0.5))]


@pytest.mark.parametrize(
    "build",
    [
        scaled_and_shifted,
        shared_convolution,
        shifted_by_position,
        computed_shape,
        identities,
        dense_layer,
        shared_dequantize,
        pair_for_each_reader,
    ],
)
def test_the_operators_are_those_that_onnx_runtime_leaves(tmp_path, build):
    model = Model(opset=17)
    path = model.save(tmp_path / "m.onnx", *build(model, model.input([1, 4, 6, 6])))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "rewritten.onnx")
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    expected = Counter(node.op_type for node in onnx.load(tmp_path / "rewritten.onnx").graph.node)
    assert Counter(node["op"] for node in compile_report(path, target="ve2")["nodes"]) == expected


def test_a_merged_node_still_answers_to_its_name(tmp_path):
    model = Model(opset=17)
    path = model.save(tmp_path / "m.onnx", *scaled_and_shifted(model, model.input([1, 4, 6, 6])))
    assert nodes_by_name(compile_report(path, "--on-cpu", "norm", target="ve2"))["conv"]["rule"] == "on-cpu"


def test_a_node_whose_first_output_is_left_out_counts(tmp_path):
    model = Model(opset=17)
    weights = np.ones((1, 8, 2), np.float32)
    _, last = model.node("LSTM", model.input([3, 1, 2]), weights, weights, outputs=2, hidden_size=2)
    model.nodes[-1].output[0] = ""
    path = model.save(tmp_path / "m.onnx", model.node("Add", last, 1.0))
    assert compile_report(path, target="stx")["operators"]["offloaded"] == 2
