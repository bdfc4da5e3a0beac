"""`npuc targets NAME` lists the rules, and the limits that it gives are the ones that compiling applies."""

import json
import re

import numpy as np
import onnx
import pytest

from support import npuc
from support.commands import compile_report, nodes_by_name
from support.offload import Layers, offload_errors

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
    ("Conv", "input_channels"): lambda m, n, **a: m.conv(m.source([1, n, 1, 1]), 1, [1, 1], **a),
    ("MaxPool", "window_rows"): lambda m, n, **a: m.node(
        "MaxPool", m.source([1, 1, n, 1]), kernel_shape=[n, 1], **a
    ),
    ("Gemm", "input_channels"): lambda m, n, **a: m.gemm(m.source([1, n]), 1, **a),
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


@pytest.mark.release_only
def test_large_products_of_activations_are_the_targets_choice(tmp_path):
    most = int(re.search(r'max-activation-products="(\d+)"', npuc("targets", TARGET, "--xml").stdout)[1])
    m, columns = Layers(np.int8), {"at": most // 1024, "above": most // 1024 + 1}
    products = [m.node("MatMul", m.source([4, 256]), m.source([256, n]), name=k) for k, n in columns.items()]
    path = m.save(tmp_path / "m.onnx", *(m.quantize(y, 1.0) for y in products))
    nodes = nodes_by_name(compile_report(path, target=TARGET))
    assert (nodes["at"]["device"], nodes["above"]["device"]) == ("npu", "cpu")

    (cure,) = re.findall("<npu .*/>", nodes["above"]["reason"])
    (tmp_path / "t.xml").write_text(f'<target format="1" name="t" extends="{TARGET}">{cure}</target>')
    for target in [tmp_path / "t.xml", "ethos-u65-256"]:
        assert nodes_by_name(compile_report(path, target=target))["above"]["device"] == "npu"


@pytest.mark.release_only
def test_a_product_of_activations_may_pass_the_general_limit_on_operations(tmp_path):
    m = Layers(np.int8)
    y = m.sink(m.node("MatMul", m.source([30, 1, 10, 4]), m.source([1, 7, 4, 11])))
    (error,) = offload_errors(tmp_path, m, [y], "ethos-u55-128")
    assert np.abs(error).max() <= 1
    every = json.loads(npuc("targets", TARGET, "--json").stdout)["every_operator"]
    operations = compile_report(tmp_path / "model.onnx", target="ethos-u55-128")["estimate"]["operations"]
    assert operations > every["limits"]["operations"]


def test_every_kind_of_target_has_json():
    names = [target["name"] for target in json.loads(npuc("targets", "--json").stdout)["targets"]]
    assert names == [line.split()[0] for line in npuc("targets").stdout.splitlines()]
    assert json.loads(npuc("targets", "cpu", "--json").stdout)["operators"] == []
    planned = json.loads(npuc("targets", "ve2", "--json").stdout)
    (conv,) = (rule for rule in planned["operators"] if rule["names"] == ["Conv"])
    assert planned["only_plans"] and "int8" in conv["documented_types"] + conv["inferred_types"]
