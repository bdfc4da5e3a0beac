"""`npuc targets NAME` lists the rules, and the limits that it gives are the ones that compiling applies."""

import json

import numpy as np
import onnx
import pytest

from support import npuc
from support.commands import compile_report, nodes_by_name
from support.offload import Layers

TARGET = "imx93"


@pytest.fixture(scope="module")
def rules():
    return json.loads(npuc("targets", TARGET, "--json").stdout)["operators"]


def test_text_and_json_agree_and_name_onnx_operators(rules):
    text = npuc("targets", TARGET).stdout
    for rule in rules:
        assert all(onnx.defs.has(name) for name in rule["names"])
        assert f"\n{' '.join(rule['names'])}\n    {rule['condition']}\n" in text
        assert all(f"at most {most:,} " in text for most in rule["limits"].values())


LAYERS = {
    ("Conv", "window_rows"): lambda m, n, **a: m.conv(m.source([1, 1, n, 1]), 1, [n, 1], **a),
    ("MaxPool", "window_rows"): lambda m, n, **a: m.node(
        "MaxPool", m.source([1, 1, n, 1]), kernel_shape=[n, 1], **a
    ),
    ("Gemm", "input_channels"): lambda m, n, **a: m.gemm(m.source([1, n]), 1, **a),
    ("MatMul", "activation_products"): lambda m, n, **a: m.node(
        "MatMul", m.source([4, 256]), m.source([256, -(-n // 1024)]), **a
    ),
    ("Softmax", "axis_length"): lambda m, n, **a: m.node("Softmax", m.source([n]), **a),
    ("ArgMax", "axis_length"): lambda m, n, **a: m.node("ArgMax", m.source([n]), **a),
}


@pytest.mark.release_only
def test_listed_limits_are_where_offloading_ends(tmp_path, rules):
    m, outputs, expected = Layers(np.int8), [], {}
    for (op, key), build in LAYERS.items():
        (most,) = (rule["limits"][key] for rule in rules if op in rule["names"])
        for size, device in [(most, "npu"), (most + 1, "cpu")]:
            y = build(m, size, name=f"{op}{size}")
            outputs.append(y if op == "ArgMax" else m.quantize(y, 1 / 256))
            expected[f"{op}{size}"] = device
    nodes = nodes_by_name(compile_report(m.save(tmp_path / "m.onnx", *outputs), target=TARGET))
    assert {name: nodes[name]["device"] for name in expected} == expected


def test_every_kind_of_target_has_json():
    names = [target["name"] for target in json.loads(npuc("targets", "--json").stdout)["targets"]]
    assert names == [line.split()[0] for line in npuc("targets").stdout.splitlines()]
    assert json.loads(npuc("targets", "cpu", "--json").stdout)["operators"] == []
    planned = json.loads(npuc("targets", "ve2", "--json").stdout)
    (conv,) = (rule for rule in planned["operators"] if rule["names"] == ["Conv"])
    assert planned["only_plans"] and "int8" in conv["documented_types"] + conv["inferred_types"]
