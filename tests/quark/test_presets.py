"""A small CNN in each of Quark's presets: generated in their shapes and, in slow tests, from Quark."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import npuc, quark
from support.commands import compile_report, npu_subgraphs, run_once
from support.importer import assert_layers_match_onnxruntime
from support.onnx_models import run_onnxruntime
from support.quark_models import SHAPE, STYLES, Network, as_quark_writes

RECIPES = [*STYLES, "VINT8_NPU_CNN", "S8S8_AAWS", "U16S8_AAWS", "FP16", "BF16_CASTS", "BF16_SCALED"]
CASES = [
    *(pytest.param(("generated", name), id=f"generated-{name}") for name in STYLES),
    *(pytest.param(("real", name), id=f"real-{name}", marks=pytest.mark.slow) for name in RECIPES),
]


@dataclass
class Case:
    recipe: str
    path: Path
    expected: list  # from ONNX Runtime
    standard: onnx.ModelProto  # what ONNX Runtime ran

    @property
    def is_integer(self):
        return "F16" not in self.recipe and self.recipe != "FP16"


@pytest.fixture(scope="module")
def original():
    return Network()


@pytest.fixture(scope="module")
def from_quark(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quark")
    others = np.random.default_rng(1).standard_normal((3, *SHAPE), np.float32)
    np.save(folder / "samples.npy", [*original.feeds.values(), *others])
    model = original.save(folder / "float.onnx", *original.outputs)
    quark.quantize(model, folder / "samples.npy", folder, *RECIPES, "BFP16", "MXINT8")
    return folder


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    source, recipe = request.param
    if source == "real":
        path = request.getfixturevalue("from_quark") / f"{recipe}.onnx"
        return Case(recipe, path, list(np.load(path.with_suffix(".npz")).values()), onnx.load(path))
    network = Network(STYLES[recipe])
    standard, path = network.build(*network.outputs), tmp_path_factory.mktemp("quark") / f"{recipe}.onnx"
    onnx.save(as_quark_writes(standard), path)
    return Case(recipe, path, run_onnxruntime(standard, network.feeds), standard)


def with_ties_away_from_zero(model):
    """The NPU rounds sums, products and averages so, and power-of-two scales put many of them on a tie."""
    model = onnx.load_from_string(model.SerializeToString())
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1 + 2**-21), "nudge"))
    for node in list(model.graph.node):
        if node.op_type in ("Add", "Mul", "AveragePool", "GlobalAveragePool"):
            name, node.output[0] = node.output[0], f"{node.output[0]}/tied"
            model.graph.node.append(onnx.helper.make_node("Mul", [node.output[0], "nudge"], [name]))
    return model


@pytest.mark.parametrize("target", ["cpu", "imx93"])
@pytest.mark.release_only
def test_compiled_model_agrees_with_onnx_runtime(case, original, target, tmp_path):
    """Single steps grow from layer to layer, so the yardstick is the error of the quantization itself."""
    npuc("verify", case.path, "--target", target)
    found = run_once(tmp_path, case.path, original.feeds.values(), "--target", target)
    expected = case.expected
    # In S8S8_AAWS an average has many ties, which the order of its float sums decides.
    if target == "cpu" and case.is_integer and case.recipe != "S8S8_AAWS":
        assert_layers_match_onnxruntime(
            onnx.load_from_string(case.standard.SerializeToString()), original.feeds
        )
    if target == "imx93" and case.is_integer:
        expected = run_onnxruntime(with_ties_away_from_zero(case.standard), original.feeds)
    exact = run_onnxruntime(original.build(*original.outputs), original.feeds)
    ours, theirs, exact = (
        np.concatenate([y.ravel() for y in outputs]) for outputs in (found, expected, exact)
    )
    assert np.linalg.norm(theirs - exact) < 0.2 * np.linalg.norm(exact)
    assert np.linalg.norm(ours - theirs) < np.linalg.norm(theirs - exact)


def test_offload_on_imx93(case):
    report = compile_report(case.path)
    if not case.is_integer:
        assert not npu_subgraphs(report)
        assert all("float32" in node["reason"] for node in report["nodes"] if node["op"] == "Conv")
        return
    assert len(npu_subgraphs(report)) == 1
    assert {node["op"] for node in report["nodes"] if node["device"] != "npu"} == {
        "QuantizeLinear",
        "DequantizeLinear",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "op"), [("BFP16", "BFPQuantizeDequantize"), ("MXINT8", "MXQuantizeDequantize")]
)
def test_block_formats_are_refused(from_quark, recipe, op):
    message = npuc("compile", from_quark / f"{recipe}.onnx", status=1).stderr
    assert f"'{op}' (domain com.amd.quark" in message
    assert "VINT8" in message


@pytest.mark.parametrize("target", ["ve2", pytest.param("stx", marks=pytest.mark.slow)])
def test_offload_on_amds_devices(case, target):
    report = compile_report(case.path, target=target)
    assert len(npu_subgraphs(report)) == 1
    assert all(node["op"].endswith("uantizeLinear") for node in report["nodes"] if node["device"] == "cpu")
