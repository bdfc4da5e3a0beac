"""What a tuned kernel or a fusion cannot do exactly is left to the others, and the result is still right."""

import numpy as np
import pytest

from support import tool
from support.onnx_models import Model, run_onnxruntime


def image(model, shape=(1, 4, 5, 6), scale=0.02):
    """Channels first, from an input that has them last, so that no transpose remains."""
    x = model.input([shape[0], *shape[2:], shape[1]], np.int8)
    x = model.node("Transpose", x, perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])
    return model.dequantize(x, scale, 3, np.int8)


def product(model, terms=8, weight=None, scale=0.05):
    x = model.dequantize(model.input([2, terms], sample=np.full([2, terms], 255), dtype=np.uint8), 0.01)
    values = model.rng.integers(-127, 127, [terms, 3]) if weight is None else np.full([terms, 3], weight)
    return model.quantize(model.node("MatMul", x, model.dequantize(values.astype(np.int8), 0.01)), scale)


def add_after_product(model, zero_point=0, other=None):
    y = product(model)
    own = model.dequantize(y, 0.05, zero_point, np.int8)
    other = own if other == "itself" else model.dequantize(other or model.input([2, 3], np.int8), 0.04)
    return model.quantize(model.node("Add", own, other), 0.1), y


def weights_scaled_by_row(model):
    x = model.dequantize(model.input([2, 8], np.int8), 0.02)
    return model.quantize(model.node("MatMul", x, model.weights([8, 8], axis=0)))


def shared_dequantize(model):
    """The product reads past the DQ, which an Add needs too."""
    x = model.qdq(model.node("Tanh", model.input([5, 8])))
    return [model.quantize(model.node("Add", model.node("MatMul", x, model.weights([8, 8])), x))]


def scores(model, shape, order):
    a, b = (model.node("Transpose", model.qdq(model.input(shape)), perm=order) for _ in range(2))
    return model.quantize(model.node("MatMul", a, b))


def pool(model, op, **attributes):
    return model.quantize(model.node(op, image(model), **attributes), 0.02, 3)


# Each case makes a model's outputs, and names the tuned kernels that must be called.
CASES = {
    "sums that just fit int32": (lambda m: [product(m, 65793, -128, 4000.0)], ["gemm_q8"]),
    "sums that would overflow": (lambda m: [product(m, 65794, -128, 4000.0)], []),
    "results too large to round": (lambda m: [product(m, scale=1e-10)], []),
    "weights scaled along the sum": (lambda m: [weights_scaled_by_row(m)], []),
    "three spatial axes": (lambda m: [m.quantize(m.conv(image(m, (1, 2, 3, 4, 5)), 3, 2))], []),
    "16-bit result": (lambda m: [m.quantize(m.conv(image(m), 3, 2), dtype=np.int16)], []),
    "add is fused": (lambda m: add_after_product(m)[:1], ["gemm_q8"]),
    "add of a constant is fused": (
        lambda m: add_after_product(m, other=m.constant([[1, -2, 3], [40, 5, -60]], np.int8))[:1],
        ["gemm_q8"],
    ),
    "product is also an output": (add_after_product, ["gemm_q8", "add_q8"]),
    "product is added to itself": (lambda m: add_after_product(m, other="itself")[:1], ["gemm_q8"]),
    "add has another zero point": (lambda m: add_after_product(m, zero_point=9)[:1], ["gemm_q8", "add_q8"]),
    "add broadcasts": (lambda m: add_after_product(m, other=m.input([2, 1], np.int8))[:1], ["gemm_q8"]),
    "float result of a shared dequantize": (shared_dequantize, ["gemm_q8"]),
    "left operand is transposed": (
        lambda m: [scores(m, [2, 6, 6], [0, 2, 1])],
        ["quantize_q8", "quantize_q8", "pack_q8", "gemm_q8"],
    ),
    "batches along three axes": (
        lambda m: [scores(m, [2, 3, 4, 5, 5], [2, 1, 0, 3, 4])],
        ["quantize_q8", "quantize_q8", "pack_q8", "gemm_q8"],
    ),
    "dilated pool": (lambda m: [pool(m, "MaxPool", kernel_shape=[2, 2], dilations=[2, 3])], []),
    "pool that rounds its size up": (
        lambda m: [pool(m, "AveragePool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)],
        ["pool_q8"],
    ),
    "mean over separate axes": (
        lambda m: [m.quantize(m.node("ReduceMean", m.dequantize(m.input([3, 4, 5], np.int8), 0.1), [0, 2]))],
        [],
    ),
    "other transpose after quantize": (
        lambda m: [m.node("Transpose", m.quantize(m.input([2, 3, 4, 5])), perm=[0, 3, 2, 1])],
        ["quantize_q8"],
    ),
    "empty tensor": (lambda m: [m.quantize(m.input([2, 0, 3]), 0.1)], []),
    "no work": (lambda m: [m.node("Reshape", m.input([2, 6], np.int8), [3, 4])], []),
}


@pytest.mark.parametrize("name", CASES)
def test_kernel_choice(tmp_path, name):
    make_outputs, tuned = CASES[name]
    model = Model()
    path = model.save(tmp_path / "model.onnx", *make_outputs(model))
    for index, sample in enumerate(model.feeds.values()):
        np.save(tmp_path / f"input_{index}.npy", sample)

    called = tool("run_guarded", path, tmp_path, "host", "host").stdout.split()
    assert [kernel for kernel in called if kernel.endswith("_q8")] == tuned
    for index, expected in enumerate(run_onnxruntime(path, model.feeds)):
        found = np.load(tmp_path / f"output_{index}.npy")
        np.testing.assert_allclose(found.astype(int), expected.astype(int), atol=1, strict=True)
