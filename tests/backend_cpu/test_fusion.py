"""Whatever is fused, each layer matches the reference, and the model gives the bits that it gives unfused."""

import os

import numpy as np
import onnx
import pytest

from support import npuc, tool
from support.onnx_models import Model, run_onnxruntime

SIZES = [1, 2, 3, 7, 16, 17, 35]
FLOAT, HALVES = onnx.TensorProto.FLOAT, [onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16]


class RandomGraph:
    """Each step makes a value from the latest one, and perhaps from an earlier one whose shape fits."""

    def __init__(self, model):
        self.model, self.rng = model, model.rng
        shape = [int(self.pick(SIZES)) for _ in range(self.rng.integers(1, 5))]
        self.values = [(model.input(shape), shape)]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def constant(self, shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def unary(self, x, shape):
        return self.model.node(
            self.pick(["Relu", "Tanh", "Sigmoid", "Neg", "Erf", "LeakyRelu", "Sin"]), x
        ), shape

    def binary(self, x, shape):
        fitting = [
            pair
            for pair in self.values
            if len(pair[1]) == len(shape)
            and all(a == b or 1 in (a, b) for a, b in zip(pair[1], shape, strict=True))
        ]
        part = [self.pick([1, size]) for size in shape]
        choice = self.rng.integers(4)
        other, part = (
            self.pick(fitting)
            if choice > 1
            else (self.constant(part) if choice else self.model.input(part), part)
        )
        return self.model.node(self.pick(["Add", "Sub", "Mul", "Max"]), x, other), np.maximum(
            shape, part
        ).tolist()

    def reduce(self, x, shape):
        axes = sorted({int(self.rng.integers(len(shape))) for _ in range(self.pick([1, 1, 2]))})
        reduced = self.model.node(self.pick(["ReduceMean", "ReduceSum", "ReduceMax"]), x, axes)
        return reduced, [1 if axis in axes else size for axis, size in enumerate(shape)]

    def softmax(self, x, shape):
        return self.model.node("Softmax", x, axis=int(self.rng.integers(len(shape)))), shape

    def round(self, x, shape):
        if self.rng.integers(3) == 0:
            return self.model.node("Cast", self.model.node("Cast", x, to=self.pick(HALVES)), to=FLOAT), shape
        return self.model.qdq(x, 0.037, 5, self.pick([np.int8, np.uint8, np.int16])), shape

    def view(self, x, shape):
        order, axis = self.rng.permutation(len(shape)).tolist(), int(self.rng.integers(len(shape)))
        if self.rng.integers(2):
            return self.model.node("Transpose", x, perm=order), [shape[axis] for axis in order]
        step = self.pick([1, 2, -1])
        kept = len(range(shape[axis])[shape[axis] // 3 :: step])
        sliced = self.model.node("Slice", x, [shape[axis] // 3], [99 * step], [axis], [step])
        return sliced, [*shape[:axis], kept, *shape[axis + 1 :]]

    def product(self, x, shape):
        if len(shape) == 4 and self.rng.integers(2):
            groups = self.pick([1, shape[1]])
            return self.model.node(
                "Conv", x, self.constant([shape[1], shape[1] // groups, 3, 3]), group=groups, pads=[1] * 4
            ), shape
        columns = int(self.pick(SIZES))
        b = (
            self.model.input([*shape[:-2], shape[-1], columns])
            if self.rng.integers(2)
            else self.constant([shape[-1], columns])
        )
        return self.model.node("MatMul", x, b), [*shape[:-1], columns]

    def grow(self, count):
        steps = [
            self.unary,
            self.binary,
            self.binary,
            self.binary,
            self.reduce,
            self.softmax,
            self.round,
            self.view,
            self.product,
        ]
        for _ in range(count):
            self.values.append(self.pick(steps)(*self.values[-1]))
        return self.values[-1][0]


@pytest.mark.parametrize("seed", range(int(os.environ.get("NPUC_RANDOM_MODELS", "1"))))
def test_random_graphs_pass_verify(tmp_path, seed):
    model = Model(seed=seed)
    outputs = [RandomGraph(model).grow(9) for _ in range(4)]
    onnx.save(model.build_untyped(*outputs), tmp_path / "model.onnx")
    npuc("verify", tmp_path / "model.onnx", "--target", "cpu", "--no-cache")


def chain(model, x, length):
    for index in range(length):
        x = model.node("Add" if index % 2 else "Mul", x, np.float32(1 + index / 64))
    return x


def many_operands(model):
    return model.node("Sum", *(model.input([3, 20]) for _ in range(9)))


def two_products(model):
    x = model.input([4, 8])
    return model.node("Add", *(model.node("MatMul", x, model.input([8, 5])) for _ in range(2)))


def gate(model):
    return model.node("Mul", model.input([6, 40]), model.node("Sigmoid", model.input([1, 40])))


def two_reductions(model):
    x = model.node("Abs", model.input([5, 20]))
    return model.node(
        "Sub", model.node("Sub", x, model.node("ReduceMax", x, [0])), model.node("ReduceMax", x, [1])
    )


# Each case makes a model's output, and names every kernel that is called.
LIMITS = {
    "more nodes than a group holds": (lambda m: chain(m, m.input([50]), 40), ["formula"] * 2),
    "more operands than a kernel takes": (many_operands, ["formula"] * 2),
    "one product for each kernel": (two_products, ["gemm_wide"] * 2),
    "a smaller operand is computed once": (gate, ["formula"] * 2),
    "reductions along different axes": (two_reductions, ["formula"] * 3),
    "a function that no formula has": (
        lambda m: chain(m, m.node("Sin", chain(m, m.input([9]), 2)), 2),
        ["formula", "unary", "formula"],
    ),
    "integers that wrap": (
        lambda m: m.node("Add", m.input([40], np.int8), m.input([40], np.int8)),
        ["binary"],
    ),
    "a reduction of separate axes": (lambda m: m.node("ReduceMax", m.input([3, 4, 5]), [0, 2]), None),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_group_ends_at_its_limits(tmp_path, name):
    build, kernels = LIMITS[name]
    model = Model()
    path = model.save(tmp_path / "model.onnx", build(model))
    for index, sample in enumerate(model.feeds.values()):
        np.save(tmp_path / f"input_{index}.npy", sample)
    called = tool("run_guarded", path, tmp_path, "host", "host").stdout.split()
    assert called == kernels if kernels else "formula" not in called
    np.testing.assert_allclose(
        np.load(tmp_path / "output_0.npy"), run_onnxruntime(path, model.feeds)[0], 1e-6, 2e-6
    )
