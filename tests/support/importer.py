"""Drives tests/tools/import_onnx.c: the ONNX front end followed by the reference evaluator."""

import re
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from support import ROOT, tool
from support.onnx_models import open_session, run_onnxruntime, with_unsigned_weights

BAD_INPUT, UNSUPPORTED = 1, 3
PACKED = ("int2", "uint2", "int4", "uint4")
ONNX_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"


class Refused(Exception):
    """The front end gave an error: the text holds its message and its hint."""

    def __init__(self, result):
        super().__init__(result.stderr)
        self.status = result.returncode


def import_model(model, *arguments):
    """`model` is a path, a ModelProto or a file's bytes. Raises Refused on an error, and fails on a crash."""
    with tempfile.TemporaryDirectory() as folder:
        path = model
        if not isinstance(model, Path):
            path = Path(folder) / "model.onnx"
            path.write_bytes(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
        result = tool("import_onnx", path, *arguments, status=None)
    if result.returncode in (BAD_INPUT, UNSUPPORTED):
        raise Refused(result)
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stderr[-4000:]}"
    return result


def evaluate(model, inputs, shapes=()):
    """The reference evaluator's outputs for inputs in the model's order."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, array in enumerate(inputs):
            widened = array.astype(np.int8) if array.dtype.name in PACKED else array
            (folder / f"input_{index}").write_bytes(widened.tobytes())
        options = [word for shape in shapes for word in ("--shape", shape)]
        types = import_model(model, *options, "--run", folder).stdout.split()
        return [_read(folder / f"output_{index}", text) for index, text in enumerate(types)]


def _read(path, type_text):
    name, dims = re.fullmatch(r"(\w+)\[(.*)\]", type_text).groups()
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    stored = np.frombuffer(path.read_bytes(), np.int8 if name in PACKED else dtype)
    return stored.astype(dtype).reshape([int(size) for size in dims.split(",") if size])


def assert_outputs(actual, expected, rtol=0.0, atol=0.0):
    """Types and shapes must be equal, and integers too unless `atol` is 1 or more."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for a, e in zip(actual, expected, strict=True):
        is_float = "float" in e.dtype.name
        if is_float or atol >= 1:
            np.testing.assert_allclose(a.astype(np.float64), e.astype(np.float64), rtol * is_float, atol)
        else:
            assert a.tolist() == e.tolist()


def assert_matches_onnxruntime(model, *outputs, rtol=1e-5, atol=1e-5):
    """`model` is an onnx_models.Model."""
    proto = model.build_untyped(*outputs)
    actual = evaluate(proto, list(model.feeds.values()))
    assert_outputs(actual, run_onnxruntime(proto, model.feeds), rtol, atol)


def _cut_into_layers(model, feeds, mend):
    """Feeds every reader of a quantized activation with ONNX Runtime's value for it, and makes it an output.

    A rounding that falls the other way would otherwise grow from layer to layer.
    """
    graph = model.graph
    varying, cuts = set(feeds), []
    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
            cuts += node.output[:1] if node.op_type.startswith(("QuantizeLinear", "QLinear", "QGemm")) else []
    names = [value.name for value in graph.output]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts if name not in names)
    expected = open_session(mend(with_unsigned_weights(model))).run(None, feeds)
    values = dict(zip((value.name for value in graph.output), expected, strict=True))

    for node in graph.node:
        node.input[:] = [f"{name}/fed" if name in cuts else name for name in node.input]
    for name in cuts:
        code = onnx.helper.np_dtype_to_tensor_dtype(values[name].dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(f"{name}/fed", code, values[name].shape))
    return [*feeds.values(), *(values[name] for name in cuts)], expected


def assert_layers_match_onnxruntime(model, feeds, mend=lambda model: model):
    """Changes the ModelProto. `mend` is applied to the copy that ONNX Runtime gets."""
    inputs, expected = _cut_into_layers(model, feeds, mend)
    for ours, theirs in zip(evaluate(model, inputs), expected, strict=True):
        if theirs.dtype.kind == "f":
            assert_outputs([ours], [theirs], rtol=1e-3, atol=1e-4)
        else:
            assert_outputs([ours], [theirs], atol=1)
            assert np.count_nonzero(ours != theirs) <= 1 + 0.02 * theirs.size


def table_names(table):
    """The operators in the front end's "standard" or "microsoft" table."""
    source = (ROOT / "frontend" / "onnx" / "operators.c").read_text()
    return re.findall(r'\{"(\w+)",', source.split(f"{table}_operators[]")[1].split("};")[0])


def operators(model, *outputs):
    """The operators of the IR that an onnx_models.Model becomes, in order, without inputs and constants."""
    return import_model(model.build_untyped(*outputs), "--operators").stdout.split()
