"""Damaged models give a message or a sound graph, never a crash. The seeds are fixed, so failures repeat."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import microsoft_cases, tool
from support.importer import ONNX_TESTS, table_names
from support.onnx_models import Model

SEED = int(os.environ.get("NPUC_FUZZ_SEED", "1"))
EDGES = [0, 1, 2, 3, -1, -2, -5, 8, 9, 2**31 - 1, 2**31, -(2**31), 2**63 - 1, -(2**63)]


def microsoft_models():
    for model, outputs in (microsoft_cases.build(*case) for case in microsoft_cases.CASES):
        yield from [model.build_untyped(*outputs)] * 4
    for op in ("QLinearAdd", "QGemm", "QLinearConcat", "QLinearAveragePool", "DynamicQuantizeMatMul"):
        model = Model()
        grid = model.constant(0.5), model.constant(1, np.uint8)
        a = model.input([3, 3], np.uint8), *grid
        inputs, attributes = {
            "QLinearAdd": ([*a, *a, *grid], {}),
            "QGemm": ([*a, *a, np.int32([1, 2, 3]), *grid], {"transB": 1}),
            "QLinearConcat": ([*grid, *a, *a], {"axis": 1}),
            "QLinearAveragePool": (
                [model.input([1, 3, 3], np.uint8), *grid, *grid],
                {"kernel_shape": [2], "channels_last": 1},
            ),
            "DynamicQuantizeMatMul": ([model.input([2, 3]), *a], {}),
        }[op]
        yield from [model.build_untyped(model.node(op, *inputs, domain="com.microsoft", **attributes))] * 8


@pytest.fixture(scope="module")
def originals():
    """ONNX's tests of single operators, with their small inputs made constant so that shapes can be read."""
    models, known = list(microsoft_models()), table_names("standard")
    for folder in sorted((ONNX_TESTS / "node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        if "expanded" in folder.name or not all(x.type.HasField("tensor_type") for x in model.graph.input):
            continue
        for index, value in enumerate(model.graph.input):
            tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
            if np.prod(tensor.dims) <= 8:
                tensor.name = value.name
                model.graph.initializer.append(tensor)
        if model.graph.node[0].op_type in known and "FLOAT8" not in folder.name:
            models.append(model)
    return models


def run_copies(folder, models, copies):
    paths = [folder / f"{index}.onnx" for index in range(len(models))]
    for path, model in zip(paths, models, strict=True):
        path.write_bytes(model.SerializeToString())
    accepted, refused = map(int, tool("mutate_onnx", folder / "scratch", SEED, copies, *paths).stdout.split())
    assert accepted > len(models) * (copies + 1) / 20 < refused


def test_changed_bytes(tmp_path, originals):
    run_copies(tmp_path, originals, 25)


def change_dims(dims, rng):
    """Sizes stay small or become invalid, because a huge tensor is no error and takes long to fold."""
    dims = [rng.choice([0, 1, 2, 3, 2**31]) if rng.random() < 0.3 else size for size in dims]
    return rng.choice([dims, dims, dims[1:], [*dims, 1], [], [1] * 8])


def change_meaning(model, operators, rng):
    """Makes one change that keeps the file well formed, so that it reaches the operator."""
    graph, node = model.graph, rng.choice(model.graph.node)
    kind = rng.randrange(7)
    if kind == 0 and node.attribute:
        attribute = rng.choice(node.attribute)
        values = [rng.choice(EDGES) if rng.random() < 0.4 else value for value in attribute.ints]
        attribute.ints[:] = rng.choice([values, values, values[1:], values * 3])
        attribute.i, attribute.f = rng.choice(EDGES), rng.choice([0, -1, np.inf, np.nan])
    elif kind == 1 and graph.input:
        value = rng.choice(graph.input)
        dims = change_dims([dim.dim_value for dim in value.type.tensor_type.shape.dim], rng)
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, dims))
    elif kind == 2 and graph.initializer:
        tensor = rng.choice(graph.initializer)
        array = numpy_helper.to_array(tensor).copy()
        if array.size and array.dtype in (np.int64, np.float32):
            array.flat[rng.randrange(array.size)] = rng.choice([*EDGES[:9], *EDGES[-2:]])
        if rng.random() < 0.5:
            array = np.resize(array, [size % 2**31 for size in change_dims(array.shape, rng)])
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    elif kind == 3 and graph.input:
        rng.choice(graph.input).type.tensor_type.elem_type = rng.choice([1, 3, 6, 7, 9, 10, 22])
    elif kind == 4 and node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(["", *node.input])
    elif kind == 5:
        model.opset_import[0].version = rng.choice([1, 6, 10, 12, 26])
    else:
        node.op_type = rng.choice([node.op_type, *operators])


def test_changed_meanings(tmp_path, originals):
    rng = random.Random(SEED)
    operators = sorted({model.graph.node[0].op_type for model in originals})
    models = [onnx.load_from_string(model.SerializeToString()) for model in originals * 8]
    for model in models:
        for _ in range(rng.randint(1, 3)):
            change_meaning(model, operators, rng)
    run_copies(tmp_path, models, 0)
