"""The list of source nodes: what is counted, who follows whom, and how many OPs each has."""

import numpy as np
import pytest

from support.importer import import_model
from support.onnx_models import Model


def sources(model, *outputs):
    """Rows of name, operator, OPs, the node it follows, and how many nodes of the IR carry it."""
    lines = import_model(model.build_untyped(*outputs), "--sources").stdout.splitlines()
    return [[int(cell) if cell.isdigit() else cell for cell in line.split("\t")] for line in lines]


def test_who_follows_whom():
    model = Model()

    def convert(op, x, name):
        return model.node(f"{op}uantizeLinear", x, scale, np.int8(0), name=name)

    scale = model.node("Constant", value_float=0.5)
    x = convert("Deq", convert("Q", model.input([4]), "q_in"), "dq_in")
    y = convert("Deq", convert("Q", model.node("Add", x, x, name="add"), "q_add"), "dq_add")
    z = model.node("Mul", x, y, name="mul")
    again = convert("Q", y, "q_again")
    assert [(row[0], row[3], row[4]) for row in sources(model, y, z, again)] == [
        ("q_in", "", 1),
        ("dq_in", "add", 1),
        ("add", "", 1),
        ("q_add", "add", 1),
        ("dq_add", "", 1),
        ("mul", "", 1),
        ("dq_in", "mul", 0),
        ("dq_add", "mul", 0),
        ("q_again", "", 1),
        ("dq_add", "q_again", 0),
    ]


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "units"),
    [
        ("Conv", [(1, 4, 5, 5), (6, 2, 3, 3)], {"group": 2}, 54 * (18 + 1)),
        ("Gemm", [(2, 7), (3, 7)], {"transB": 1}, 6 * (7 + 1)),
        ("Gemm", [(7, 2), (7, 3)], {"transA": 1}, 6 * (7 + 1)),
        ("MatMul", [(4, 2, 7), (7, 3)], {}, 24 * (7 + 1)),
        ("AveragePool", [(1, 2, 4, 4)], {"kernel_shape": [3, 2]}, 12 * 6),
        ("GlobalAveragePool", [(1, 2, 4, 4)], {}, 32 + 4 * 2),
        ("Concat", [(1, 5), (1, 3)], {"axis": 1}, 5),
        ("LayerNormalization", [(1, 3, 4), (4,)], {}, 7 * 12 + 29 * 3),
        ("Softmax", [(1, 10)], {}, 360),
        ("Sigmoid", [(1, 10)], {}, 370),
        ("Identity", [(1, 10)], {}, 0),
    ],
)
def test_ops(op, shapes, attributes, units):
    model = Model()
    y = model.node(op, *map(model.input, shapes), **attributes)
    assert [row[1:3] for row in sources(model, y)] == [[op, 2 * units]]


def test_a_qoperator_counts_as_its_float_form():
    model = Model()
    grid = 0.5, np.int8(0)
    y = model.node(
        "QLinearConv", model.input([1, 2, 5, 5], np.int8), *grid, np.ones([6, 2, 3, 3], np.int8), *grid * 2
    )
    assert sources(model, y) == [["qlinearconv0", "QLinearConv", 2 * 54 * 19, "", 4]]


def test_resnet18_has_amds_published_total():
    """AMD reports 49 operators and 3,643,881,552 OPs, taking the Gemm's 512 inputs for 1000."""
    model = Model()

    def conv(x, inputs, outputs, size, stride):
        weights = model.input([outputs, inputs, size, size])
        return model.node("Conv", x, weights, strides=[stride] * 2, pads=[size // 2] * 4)

    x = model.node("Relu", conv(model.input([1, 3, 224, 224]), 3, 64, 7, 2))
    x, inputs = model.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        y = conv(model.node("Relu", conv(x, inputs, width, 3, width // inputs)), width, width, 3, 1)
        x = model.node("Relu", model.node("Add", y, x if width == inputs else conv(x, inputs, width, 1, 2)))
        inputs = width
    x = model.node("Flatten", model.node("GlobalAveragePool", x))
    rows = sources(model, model.node("Gemm", x, model.input([1000, 512]), transB=1))
    assert len(rows) == 49
    assert sum(row[2] for row in rows) == 3_643_881_552 - 2 * 1000 * (1000 - 512)
