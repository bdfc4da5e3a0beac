"""`export --format tflite` and `inspect`, on our files and on Vela's."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench import vela
from support import npuc, tflite_models
from support.commands import compile_report, run_once


def inspect(path, *options, status=0):
    return json.loads(npuc("inspect", path, "--json", *options, status=status).stdout)


@pytest.mark.parametrize("target", ["ethos-u55-128", "imx93"])
def test_an_export_is_one_operator_and_runs_alike(integer, tmp_path, target):
    path, feeds = integer
    npuc("export", path, "--target", target, "--format", "tflite", "-o", tmp_path / "m.tflite")
    model = schema.ModelT.InitFromPackedBuf((tmp_path / "m.tflite").read_bytes())
    (graph,) = model.subgraphs
    assert len(graph.operators) == 1 and model.operatorCodes[0].customCode == b"ethos-u"
    for index, scale, zero_point in ((graph.inputs[0], 0.02, 3), (graph.outputs[0], 0.02, -5)):
        tensor = graph.tensors[index]
        assert (tensor.type, list(tensor.shape)) == (schema.TensorType.INT8, [1, 8, 12, 12])
        assert (tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]) == (
            np.float32(scale),
            zero_point,
        )
    (expected,) = run_once(tmp_path, path, feeds.values(), "--target", target)
    np.testing.assert_array_equal(run_once(tmp_path, tmp_path / "m.tflite", feeds.values())[0], expected)

    report = compile_report(path, "-o", tmp_path / "m.npuc", target=target)
    npuc("export", tmp_path / "m.npuc", "--format", "tflite", "-o", tmp_path / "again.tflite")
    assert (tmp_path / "again.tflite").read_bytes() == (tmp_path / "m.tflite").read_bytes()
    for facts in (inspect(tmp_path / "m.npuc"), inspect(tmp_path / "m.tflite", "--target", target)):
        assert facts["memory"].items() <= report["memory"].items() and facts["check"]["violations"] == 0
        assert facts["estimate"] == report["estimate"]


def test_cpu_nodes_are_refused_by_name(split, tmp_path):
    result = npuc(
        "export", split[0], "--target", "imx93", "--format", "tflite", "-o", tmp_path / "m.tflite", status=1
    )
    error = result.stderr.split("npuc: error:")[1]
    assert "'norm0' (InstanceNormalization)" in error and "(QuantizeLinear)" in error
    assert not (tmp_path / "m.tflite").exists()


@pytest.fixture(scope="module")
def source():
    return bytes(tflite_models.generate("residual_network-int8"))


def test_velas_output_runs_and_is_listed(source, tmp_path):
    compiled = vela.compile_model(source, "ethos-u65-256")
    litert = Interpreter(model_content=source, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    (port,) = litert.get_input_details()
    x = np.random.default_rng(0).integers(-128, 128, port["shape"], np.int8)
    litert.set_tensor(port["index"], x)
    litert.invoke()
    np.testing.assert_array_equal(
        run_once(tmp_path, compiled, [x])[0], litert.get_tensor(litert.get_output_details()[0]["index"])
    )
    listing = npuc("inspect", compiled).stdout
    assert "conv" in listing.lower() and "Static check: 0 violation(s)" in listing
    assert (
        "compiled for ethos-u65-256"
        in npuc("inspect", compiled, "--target", "ethos-u55-128", status=1).stderr
    )


def test_inspect_reports_a_missing_wait(integer, tmp_path):
    path = tmp_path / "m.tflite"
    npuc("export", integer[0], "--target", "ethos-u55-128", "--format", "tflite", "-o", path)
    words = np.fromfile(path, np.uint8)[: path.stat().st_size // 4 * 4].view(np.uint32)
    start = np.flatnonzero(words == 0x31504F43)[0] + 8
    commands = words[start : start + (words[start - 1] >> 16)]
    after_dma = np.flatnonzero((commands[1:] == 0x011) & (commands[:-1] & 0x4000 == 0)) + 1
    commands[after_dma] = 0x011 | 15 << 16
    path.write_bytes(words.tobytes() + path.read_bytes()[words.nbytes :])
    assert {violation["rule"] for violation in inspect(path, status=1)["check"]["details"]} == {"dma-wait"}


def test_files_that_are_not_compiled(integer, source, tmp_path):
    (tmp_path / "plain.tflite").write_bytes(source)
    assert "ethos-u" in npuc("inspect", tmp_path / "plain.tflite", status=1).stderr
    assert "compile it first" in npuc("inspect", integer[0], status=1).stderr
    npuc("compile", integer[0], "-o", tmp_path / "m.npuc")
    assert "needs a source model" in npuc("verify", tmp_path / "m.npuc", status=1).stderr
    (tmp_path / "m.npuc").write_bytes((tmp_path / "m.npuc").read_bytes()[:-9])
    assert "truncated" in npuc("inspect", tmp_path / "m.npuc", status=1).stderr
