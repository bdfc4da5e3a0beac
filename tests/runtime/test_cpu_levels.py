"""Whole models give the same bits on every CPU level, but for float products without a fused multiply-add."""

import functools
import os

import numpy as np
import pytest

from support import ROOT, npuc
from support.cpu_levels import LEVELS, WINOGRAD_LEVELS, assert_same_bits, every_level, run_on_core
from support.onnx_models import Model


def quantized_network(model):
    x = model.qdq(model.input([1, 3, 21, 19]), dtype=np.uint8)
    x = model.qdq(model.node("Relu", model.conv(x, 40, 3, strides=[2, 2], pads=[1] * 4)), dtype=np.uint8)
    y = model.qdq(model.conv(x, 40, 3, group=40, pads=[1] * 4))
    y = model.qdq(model.conv(y, 40, 1))
    x = model.qdq(model.node("Add", x, y))
    wide = model.qdq(model.conv(model.qdq(model.input([1, 64, 28, 28])), 64, 3, pads=[1] * 4))
    total = model.qdq(model.node("Add", *(model.qdq(model.input([5, 37])) for _ in range(2))))
    x = model.qdq(model.node("Sigmoid", x))
    pooled = model.qdq(model.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2]))
    y = model.qdq(model.node("Flatten", model.qdq(model.node("GlobalAveragePool", pooled))))
    scores = model.qdq(model.node("MatMul", pooled, model.node("Transpose", pooled, perm=[0, 1, 3, 2])))
    grown = model.qdq(model.node("ConvTranspose", pooled, model.weights([40, 3, 2, 2]), strides=[2, 2]))
    return [x, wide, total, scores, grown, model.node("Softmax", model.qdq(model.gemm(y, 10)))]


def float_network(model):
    def weights(*shape):
        return model.rng.standard_normal(shape).astype(np.float32)

    x = model.node("Conv", model.input([1, 5, 11, 9]), weights(9, 5, 3, 3), weights(9), pads=[1] * 4)
    x = model.node("Conv", x, weights(9, 1, 3, 3), group=9, pads=[1] * 4)
    x = model.node("Pad", model.node("Tanh", x), [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect")
    x = model.node("AveragePool", x, kernel_shape=[2, 3])
    x = model.node("Resize", x, None, [1.0, 1.0, 1.5, 2.0], mode="linear")
    y = model.node("MatMul", model.node("Transpose", x, perm=[0, 3, 1, 2]), weights(19, 21))
    y = model.node("Where", model.node("Greater", y, 0.5), model.node("Erf", y), model.node("Sin", y))
    y = model.node("Gather", y, [3, 0, -1], axis=1)
    per_channel = model.qdq(y, [0.01, 0.02, 0.03], dtype=np.int16, axis=1)
    return [x, per_channel, model.node("ReduceMean", y, [2]), model.node("Softmax", y, axis=2)]


def unusual_numbers(model):
    tiny = model.input([67], sample=model.rng.standard_normal(67) * 1e-38)
    a = model.input([67], np.int64, sample=model.rng.integers(-(2**62), 2**62, 67))
    b = model.input([67], np.int64, sample=model.rng.integers(1, 2**40, 67))
    double = model.node("Cast", a, to=11)
    half = model.node("Cast", model.input([67]), to=10)
    return [
        model.node("Mul", tiny, 0.3),
        model.node("Div", a, b),
        model.node("Mod", a, b),
        model.node("Cast", model.node("Sqrt", model.node("Abs", double)), to=7),
        model.node("Add", half, half),
    ]


def without_tuned_kernels(model):
    volume = model.qdq(model.input([1, 2, 3, 4, 5]))
    x = model.qdq(model.conv(volume, 4, 2), dtype=np.int16)
    x = model.qdq(model.node("Sigmoid", x), dtype=np.int16)
    x = model.node("Conv", x, np.ones([4, 1, 1, 2, 2], np.float32), group=4)
    double = model.input([3, 4], np.float64)
    y = model.node("Softmax", model.node("MatMul", double, model.node("Transpose", double)))
    y = model.node("Where", model.input([3, 3], bool), y, model.node("ReduceSum", y, [1]))
    return [model.node("MaxPool", x, kernel_shape=[2, 1, 2]), y]


def choices_by_value(model):
    """Kernels whose work depends on the data. The core gives whole buffers, so the extent is summed away."""
    node = model.node
    x, boxes = model.input([1, 2, 9, 7]), model.input([1, 63, 4])
    kept = node("NonMaxSuppression", boxes, node("Reshape", x, [1, 2, 63]), [20], [0.1], [0.0])
    regions = node("CumSum", node("Abs", node("Squeeze", boxes, [0])), 1)
    return [
        node("ReduceSum", node("Mul", kept, kept), [0]),
        *node("TopK", x, [4], axis=2, outputs=2),
        node("RoiAlign", x, regions, np.zeros(63, np.int64), output_height=2),
        node("ScatterElements", x, model.rng.integers(0, 9, [1, 2, 9, 7]), x, axis=2, reduction="add"),
        node("Asinh", node("Atan", x)),
    ]


MODELS = [quantized_network, float_network, unusual_numbers, without_tuned_kernels, choices_by_value]


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    """For each model: its path, its inputs, and what `npuc run` makes of them on this machine."""
    results = {}
    for build in MODELS:
        folder, model = tmp_path_factory.mktemp(build.__name__), Model()
        outputs = build(model)
        path = model.save(folder / "model.onnx", *outputs)
        for name, sample in model.feeds.items():
            np.save(folder / name, sample)
        inputs = [folder / f"{name}.npy" for name in model.feeds]
        npuc("run", path, "--target", "cpu", "--no-cache", "--input", *inputs, "--output", folder / "out")
        arrays = [np.load(folder / "out" / f"output_0_{index}.npy") for index in range(len(outputs))]
        results[build] = (path, list(model.feeds.values()), arrays)
    return results


@pytest.fixture(scope="module")
def compiled(references, tmp_path_factory):
    """Gives the folder with a model's artifact for a level, and the code generator's dump."""

    @functools.cache
    def compile_once(build, level):
        folder = tmp_path_factory.mktemp(level.name)
        options = ["--target", "cpu", "--cpu", level.name, "--no-cache", "-o", folder / "model.npuc"]
        npuc("compile", references[build][0], *options, env={**os.environ, "NPUC_CODEGEN_DUMP": str(folder)})
        return folder

    return compile_once


@every_level
@pytest.mark.parametrize("build", MODELS, ids=lambda build: build.__name__)
@pytest.mark.release_only
def test_gives_the_hosts_bits(level, build, references, compiled):
    _, inputs, expected = references[build]
    found = run_on_core(level, compiled(build, level), inputs)
    if build is float_network and level.name == "x86-64":  # It has no fused multiply-add.
        np.testing.assert_allclose(
            np.frombuffer(found, np.float32), np.concatenate(expected, None), atol=1e-4
        )
    else:
        assert_same_bits(found, expected)


@every_level
@pytest.mark.release_only
def test_the_models_generate_every_kernel(level, compiled):
    objects = [path for build in MODELS for path in compiled(build, level).glob("*.o")]
    sources = [*(ROOT / "ir/eval/kernels").glob("*.c"), *(ROOT / "backend-cpu/kernels").glob("*.c")]
    never_chosen = set() if level.name in WINOGRAD_LEVELS else {"winograd_q8"}
    assert {path.stem for path in sources} - {path.stem.partition("-")[2] for path in objects} == never_chosen


def test_the_core_refuses_code_for_another_cpu(references, compiled):
    wrong_cpu = 9
    with_dot_product, without = LEVELS[4], LEVELS[3]
    run_on_core(
        without, compiled(unusual_numbers, with_dot_product), references[unusual_numbers][1], wrong_cpu
    )


@pytest.mark.release_only
def test_helium_code_has_no_vectorised_gathers(compiled):
    """LLVM 19 gives some of them the wrong step, such as the one for a 3-D convolution's bias."""
    (level,) = (level for level in LEVELS if level.name == "cortex-m55")
    listings = [path.read_text() for build in MODELS for path in compiled(build, level).glob("*.ll")]
    assert listings and not any("masked.gather" in text or "masked.scatter" in text for text in listings)
