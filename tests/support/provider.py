"""Models and sessions for the tests of the ONNX Runtime provider."""

import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper

import npuc
from support import BUILD
from support.onnx_models import Model, run_onnxruntime

NAME = "NpucExecutionProvider"
VITIS_AI = "VitisAIExecutionProvider"
PLUGIN = BUILD / "lib" / "libonnxruntime_ep_npuc.so"

# Python cannot load a library that was built with sanitizers. The C program covers the plugin there.
in_python = pytest.mark.release_only


class Case:
    """A saved model that is one quantized layer, so that any right answer is within a step of the witness."""

    def __init__(self, path, model, outputs, step, symbols=None):
        self.path, self.feeds, self.step = path, model.feeds, float(step)
        self.proto = model.build(*outputs)
        for axis, symbol in (symbols or {}).items():
            for value in [*self.proto.graph.input, *self.proto.graph.output]:
                value.type.tensor_type.shape.dim[axis].dim_param = symbol
        onnx.save(self.proto, path)

    def check(self, session, feeds=None):
        self.compare(session.run(None, feeds or self.feeds), feeds)

    def compare(self, outputs, feeds=None):
        for output, expected in zip(outputs, run_onnxruntime(self.proto, feeds or self.feeds), strict=True):
            assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(output, expected, rtol=0, atol=1.001 * self.step)


def layer(model):
    return model.qdq(model.conv(model.qdq(model.input([1, 4, 8, 8], name="x")), 8, 3, pads=[1, 1, 1, 1]))


def convolution(path, symbols=None, seed=0):
    model = Model(seed=seed)
    y = layer(model)
    return Case(path, model, [y], model.scales[y], symbols)


def loop(model, start, addend):
    """start + 3 * addend. The body takes `addend` from the enclosing graph."""

    def value(name, element, shape=None):
        return helper.make_tensor_value_info(name, element, shape)

    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Add", ["sum", addend], ["more"])],
        "body",
        [
            value("i", TensorProto.INT64, []),
            value("go", TensorProto.BOOL, []),
            value("sum", TensorProto.FLOAT),
        ],
        [value("on", TensorProto.BOOL, []), value("more", TensorProto.FLOAT)],
    )
    return model.node("Loop", np.int64(3), np.bool_(True), start, body=body, name="repeat")


def convolution_and_loop(path, symbols=None):
    """The layer is an output, and so is a quarter of four times the layer."""
    model = Model()
    y = layer(model)
    return Case(path, model, [model.node("Mul", loop(model, y, y), 0.25), y], model.scales[y], symbols)


def feed(shape, seed=1):
    return {"x": np.random.default_rng(seed).standard_normal(shape).astype(np.float32)}


def session_options(entries=None):
    options = ort.SessionOptions()
    for key, value in {"session.record_ep_graph_assignment_info": 1, **(entries or {})}.items():
        options.add_session_config_entry(key, str(value))
    return options


def open_session(model, entries=None, provider=NAME, **options):
    """On an i.MX 93 unless told otherwise; an option of None is left out."""
    npuc.register(vitisai=provider == VITIS_AI)
    options = {key: value for key, value in {"device": "imx93", **options}.items() if value is not None}
    return ort.InferenceSession(model, session_options(entries), [provider], [options])


def owners(session):
    """The providers that ONNX Runtime gave nodes to."""
    return {subgraph.ep_name for subgraph in session.get_provider_graph_assignment_info()}


def report(entry):
    return json.loads((entry / "report.json").read_text())


def cached_cpus(entry):
    return sorted(json.loads(path.read_text())["cpu"] for path in entry.glob("*.report.json"))
