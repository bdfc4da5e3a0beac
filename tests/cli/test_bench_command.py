"""`npuc bench`: its flags, and benchmark_app's. Nothing here depends on how fast anything runs."""

import json

import pytest

from support import npuc
from support.onnx_models import Model


def bench(*arguments):
    return json.loads(npuc("bench", *arguments, "--json").stdout)


def test_its_keys(integer):
    result = bench(integer[0], "--time", 0)
    latency = result["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["max"] and result["simulated"]
    assert result["throughput_fps"] == pytest.approx(1000 / latency["mean"])


def test_a_benchmark_app_command_line(tmp_path):
    model = Model()
    proto = model.build(model.node("Add", model.input([1, 3], name="a"), model.input([1, 3], name="b/c")))
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[1].dim_param = "width"
    path = tmp_path / "FPS.onnx"
    path.write_bytes(proto.SerializeToString())
    command = ["-m", path, "-d", "CPU", "-shape", "a[1,7],b/c[1,7]", "-api", "async", "-t", 0, "-pc"]
    printed = npuc("bench", *command).stdout
    (line,) = (line for line in printed.splitlines() if "FPS" in line)
    assert line.startswith("Throughput: ") and line.endswith(" FPS") and "float32[1,7]" in printed
    assert bench(*command)["target"] == "cpu"


@pytest.mark.parametrize(
    ("flags", "requests"),
    [("", 1), ("-api async", 3), ("-hint latency", 1), ("-hint throughput", 3), ("-nireq 2", 2)],
)
def test_requests_at_once_share_the_runs(integer, flags, requests):
    result = bench(integer[0], "-d", "imx93", "-nthreads", 3, "-niter", 20, *flags.split())
    assert (result["target"], result["requests"], result["runs"]) == ("imx93", requests, 20)


def test_time_by_layer_names_the_users_nodes(split):
    result = bench(split[0], "--target", "imx93", "--runs", 2, "--by-layer")
    layers = result["layers"]
    assert [layer["name"] for layer in layers if layer["kernel"] == "npu"] == [
        f"npu_par_{i}" for i in range(3)
    ]
    assert {"norm0", "norm1"} <= {layer["name"] for layer in layers if layer["op"] == "InstanceNormalization"}
    assert 0 < sum(layer["least_ms"] for layer in layers) <= result["latency_ms"]["min"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-api fast", "expected sync|async"),
        ("-api sync -nireq 2", "one request at a time"),
        ("-d CPU --target imx93", "give one"),
        ("-m other.onnx", "two models"),
        ("-niter 0", "from 1 to"),
    ],
)
def test_contradictions_are_usage_errors(flags, message):
    assert message in npuc("bench", "model.onnx", *flags.split(), status=2).stderr
