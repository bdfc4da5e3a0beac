"""The kernels for floats, 16-bit integers, formulas and movement, on every level and at every edge of a tile.

A vector has 16 lanes, and a tile 1 to 14 rows of 1 to 4 vectors. Each family is one model. Its layers are
checked against numpy or ONNX Runtime on the host, and any other way of running them must give those bits.
"""

import functools
import itertools
import platform

import numpy as np
import onnx
import pytest
from backend_cpu.wide_layers import (
    BF16,
    F16,
    F32,
    Conv,
    Conv16,
    ConvTranspose,
    Matrix,
    Pool,
    Witnessed,
    cast,
    depthwise,
)

from support import npuc, tool
from support.cpu_levels import LEVELS, assert_same_bits, run_on_core
from support.onnx_models import Model, run_onnxruntime

DIRECT_ERROR = 2e-6  # of the largest result, as docs/cpu-float.md says
WINOGRAD_ERROR = 1e-5


def winograd(size=(11, 12), inputs=48, outputs=40, pads=1, **fields):
    return Conv(size=size, inputs=inputs, outputs=outputs, window=3, pads=pads, rough=True, **fields)


def quantized_input(m, shape, dtype=np.uint8, scale=0.05, zero_point=3):
    return m.dequantize(m.input(shape, dtype), scale, zero_point, dtype)


def draw(m, *shape):
    return m.rng.standard_normal(shape).astype(F32)


def gelu(m, x):
    erf = m.node("Erf", m.node("Div", x, F32(2**0.5)))
    return m.node("Mul", m.node("Mul", x, m.node("Add", erf, F32(1))), F32(0.5))


def layer_norm(m, x, size):
    centred = m.node("Sub", x, m.node("ReduceMean", x, [-1]))
    variance = m.node("ReduceMean", m.node("Pow", centred, F32(2)), [-1])
    normal = m.node("Div", centred, m.node("Sqrt", m.node("Add", variance, F32(1e-5))))
    return m.node("Add", m.node("Mul", normal, draw(m, size)), draw(m, size))


def logic(m):
    a, b = m.input([3, 37]), m.input([3, 1])
    either = m.node("Xor", m.node("Less", a, b), m.node("Not", m.input([3, 37], bool)))
    return m.node("Where", m.node("And", either, m.node("GreaterOrEqual", a, F32(-1))), m.node("Neg", a), b)


def roundings(m):
    x = m.input([2, 50], sample=np.arange(-50, 50) / 4)
    return m.node("Sum", m.node("Floor", x), m.node("Ceil", m.node("Mul", x, F32(3))), m.node("Round", x))


def per_channel_grids(m):
    x = m.dequantize(m.input([2, 5, 19], np.int8), np.linspace(0.1, 0.5, 5), np.arange(5), np.int8, axis=1)
    return m.quantize(m.node("Abs", x), np.linspace(0.1, 0.3, 19), np.arange(19), np.uint8, axis=2)


def transposed(shape, order, dtype):
    return Witnessed(f"{shape} {order}", lambda m: m.node("Transpose", m.input(shape, dtype), perm=order))


def table(elements, dtype):
    def build(m):
        x = m.input([elements], dtype, sample=m.rng.permutation(elements).astype(dtype))
        return m.quantize(
            m.node("Abs", m.node("Add", m.dequantize(x, 0.25, 7, dtype), F32(3))), 0.5, 2, dtype
        )

    return Witnessed(f"table of {elements}", build)


# A family's name starts with the kernel that must run once for each layer.
# Bochs misplaces the two bytes that vpextrw stores under AVX-512, which some sizes here are chosen to avoid.
FAMILIES = {
    "gemm_wide tiles": [
        Matrix(rows=(rows,), inputs=inputs, outputs=outputs, tail=tail)
        for rows, inputs, outputs, tail in zip(
            [1, 2, 3, 5, 6, 7, 13, 15, 29, 211],
            [257, 1, 2, 15, 16, 17, 3, 300, 5, 33],
            [83, 49, 17, 1, 15, 16, 33, 31, 64, 20],
            itertools.cycle(["", "bias residual", "bias swish"]),
        )
    ],
    "gemm_wide windows": [
        Conv(size=(19, 17), inputs=3, outputs=24, window=7, stride=2, pads=3, tail="bias"),
        Conv(size=(9, 9), inputs=35, outputs=40, stride=2, batches=2),
        Conv(size=(4, 5), pads=(2, 0, 1, 3)),
        Conv(size=(11, 13), inputs=7, window=(2, 3), stride=(3, 2), dilation=(4, 2), pads=(1, 2, 3, 0)),
        Conv(size=(6, 5), inputs=15, outputs=57, groups=3, window=3, pads=1, batches=2, tail="residual"),
        Conv(size=(37,), inputs=6, outputs=6, groups=2, dtype=F16, tail="bias residual"),
        Conv(inputs=40, window=2, outputs=19, dtype=BF16, tail="bias residual"),
        ConvTranspose(inputs=5, outputs=19, window=4, stride=2, pads=1, batches=2, tail="bias residual"),
        ConvTranspose(
            inputs=6, outputs=4, groups=2, window=(3, 2), stride=(2, 3), dilation=(2, 1), pads=(3, 0, 0, 1)
        ),
        ConvTranspose(size=(9,), window=3, pads=(0, 1)),
    ],
    "gemm_wide two activations": [
        Matrix(
            rows=(2, 3, 13),
            inputs=8,
            outputs=21,
            b_batches=(2, 3),
            a_order=(0, 2, 1, 3),
            b_order=(0, 2, 3, 1),
        ),
        Matrix(
            rows=(2, 1, 1), inputs=21, outputs=35, b_batches=(1, 3), b_order=(2, 0, 1, 3), tail="residual"
        ),
        Matrix(rows=(3, 7), inputs=5, outputs=1, b_batches=(), a_order=(1, 0, 2)),
        Matrix(rows=(2, 9), inputs=70, outputs=17, b_batches=(2,), a_order=(0, 2, 1), dtype=F16),
    ],
    "gemm_wide rounding": [
        Matrix(rows=(7,), inputs=1100, outputs=20, rough=True, tail="bias"),
        Conv(inputs=5, window=3, pads=1, rough=True),
    ],
    "gemm_wide integers": [
        Conv16(size=(1, 1), inputs=65, outputs=70),
        Conv16(inputs=3, outputs=17, window=3, pads=1, x_type=np.uint16, x_zero_point=30000),
        Conv16(inputs=34, outputs=6, groups=2, window=2, stride=2, x_zero_point=-77, w_zero_point=100),
        Conv16(
            size=(1, 7), inputs=511, outputs=2, extreme=True, x_zero_point=-1
        ),  # The last that fits int32.
        Conv16(size=(1, 7), inputs=513, outputs=18, extreme=True),
        Conv16(size=(1, 2), inputs=1031, outputs=33, extreme=True, x_zero_point=32767, w_zero_point=127),
        Conv16(inputs=9, window=(1, 3), pads=1, x_type=np.uint8, x_zero_point=9),
    ],
    "winograd_wide": [
        winograd(size=(7, 7), inputs=80, outputs=49, tail="bias residual"),
        winograd(size=(17, 20), inputs=33, outputs=17, pads=(2, 0, 1, 1), batches=2, tail="swish"),
    ],
    "window_wide": [
        depthwise(2, size=(1, 1)),
        depthwise(17, size=(4, 15), batches=2, tail="bias residual"),
        depthwise(48, size=(6, 21), stride=2, pads=(0, 0, 1, 1), dtype=F16),
        depthwise(size=(13, 17), window=(2, 5), stride=3, dilation=(3, 2), pads=(4, 0, 1, 6), tail="swish"),
        depthwise(15, size=(40,), window=9, dilation=2, pads=(16, 0), rough=True),
        depthwise(19, Conv16, x_type=np.uint16, x_zero_point=65535, w_zero_point=-128),
        Pool(op="MaxPool", size=(9, 18), window=3, stride=2, pads=1, channels=33, batches=2),
        Pool(op="MaxPool", window=2, dilation=(2, 3), pads=1, channels=6, dtype=F16),
        Pool(op="AveragePool", window=(2, 3), pads=(1, 2, 0, 1), channels=17),
    ],
    "formula elements": [
        Witnessed(
            "a chain",
            lambda m: m.node("Relu", m.node("Mul", m.node("Sub", m.input([2063]), F32(0.3)), F32(7))),
        ),
        Witnessed("one element", lambda m: m.node("Div", m.input([]), m.input([]))),
        Witnessed("outer sum", lambda m: m.node("Max", m.input([2, 1, 5, 1]), m.input([3, 1, 17]))),
        Witnessed(
            "a slice",
            lambda m: m.node(
                "PRelu", m.node("Slice", m.input([6, 40]), [5, 3], [0, 36], [0, 1], [-2, 1]), draw(m, 33)
            ),
        ),
        Witnessed("logic", logic),
        Witnessed("roundings", roundings),
        Witnessed(
            "casts",
            lambda m: cast(m, m.node("Mul", cast(m, m.input([15], np.int32), F32), F32(1.7)), np.int16),
        ),
        Witnessed(
            "two roundings",
            lambda m: m.quantize(
                m.node("Add", m.qdq(m.input([999]), 0.25), m.input([999])), 0.1, 7, np.uint16
            ),
        ),
        Witnessed("per-channel grids", per_channel_grids),
        Witnessed(
            "8-bit Mul",
            lambda m: m.quantize(
                m.node("Mul", quantized_input(m, [3, 5, 24]), quantized_input(m, [3, 1, 24], np.int8)), 0.2
            ),
        ),
        Witnessed(
            "8-bit Add",
            lambda m: m.quantize(
                m.node("Add", quantized_input(m, [7, 50]), quantized_input(m, [7, 1])), 0.1, 1, np.uint8
            ),
        ),
        Witnessed("GELU", lambda m: gelu(m, m.input([5, 100])), 3e-7),
    ],
    "formula runs": [
        Witnessed(
            "softmax", lambda m: m.node("Softmax", m.node("Add", m.input([2, 3, 197]), m.input([197]))), 5e-7
        ),
        Witnessed("softmax across", lambda m: m.node("Softmax", m.input([2, 5, 3, 7]), axis=1), 5e-7),
        Witnessed(
            "8-bit softmax",
            lambda m: m.quantize(m.node("Softmax", quantized_input(m, [9, 13])), 1 / 256, -128),
            1,
        ),
        Witnessed(
            "layer norm", lambda m: m.quantize(layer_norm(m, quantized_input(m, [5, 48]), 48), 0.05), 1
        ),
        Witnessed(
            "instance norm",
            lambda m: m.node("InstanceNormalization", m.input([2, 3, 40, 29]), draw(m, 3), draw(m, 3)),
            1e-6,
        ),
        Witnessed(
            "mean across", lambda m: m.node("ReduceMean", m.node("Abs", m.input([2, 7, 7, 35])), [1, 2]), 1e-6
        ),
        Witnessed("short rows", lambda m: m.node("Softmax", m.input([3, 7, 3])), 5e-7),
        Witnessed("sums of pairs", lambda m: m.node("ReduceSum", quantized_input(m, [33, 2], np.int16), [1])),
        Witnessed("least of all", lambda m: m.node("ReduceMin", m.node("Abs", m.input([3, 11])))),
        Witnessed("greatest", lambda m: m.node("ReduceMax", m.node("Sub", m.input([3, 17]), F32(9)), [1])),
    ],
    "transpose": [
        transposed([2, 3, 5, 7], [0, 2, 3, 1], F32),
        transposed([300, 3], [1, 0], np.uint8),
        transposed([17, 2, 67], [2, 1, 0], np.int8),
        transposed([3, 9, 33], [0, 2, 1], np.int16),
        transposed([259, 18], [1, 0], F32),
    ],
    "move": [
        transposed([2, 3, 5, 17], [0, 2, 1, 3], F32),
        transposed([2, 2, 4161], [1, 0, 2], np.uint8),
        Witnessed(
            "a slice", lambda m: m.node("Slice", m.input([9, 8], np.int64), [7, 1], [0, 6], [0, 1], [-3, 1])
        ),
    ],
    "table_bytes": [table(1, np.int8), table(289, np.uint8), table(256, np.int8)],
}

# Generating code is what takes the time, so a level skips the families that would tell nothing new about it.
# AArch64 has AVX2's tiles, Cortex-M55's have one row, and gathering is the same everywhere.
SKIPPED = {
    "avx512-vnni": ("windows", "two activations", "move"),
    "aarch64": ("tiles", "two activations", "move"),
    "cortex-m55": ("tiles", "windows", "two activations", "move"),
}
EMULATED = [
    (name, level)
    for name in FAMILIES
    for level in LEVELS
    if level.name in SKIPPED and not name.endswith(SKIPPED[level.name])
]


def allowed_error(layer, expected):
    if isinstance(layer, Witnessed):
        return layer.tolerance * (np.abs(expected).max() if expected.dtype == F32 else 1)
    return DIRECT_ERROR * np.abs(expected).max() if getattr(layer, "rough", False) else 0


class Family:
    """One model that holds all the layers of a family, and what it gives on the host."""

    def __init__(self, name, folder):
        self.layers, self.folder, self.path = FAMILIES[name], folder, folder / "model.onnx"
        model = Model(opset=22)
        outputs, self.expected = zip(*(layer.add_to(model) for layer in self.layers), strict=True)
        self.feeds = model.feeds
        onnx.save(model.build_untyped(*outputs), self.path)
        if isinstance(self.layers[0], Witnessed):
            self.expected = run_onnxruntime(self.path, self.feeds)
        self.inputs = [folder / f"input_{index}.npy" for index in range(len(self.feeds))]
        for path, sample in zip(self.inputs, self.feeds.values(), strict=True):
            np.save(path, sample)
        self.kernel = name.split()[0]
        self.called, self.on_host = self.run_guarded("host", "host")

    def load(self, pattern):
        return [np.load(self.folder / pattern.format(index)) for index in range(len(self.layers))]

    def run_guarded(self, tuning, code):
        called = tool("run_guarded", self.path, self.folder, tuning, code).stdout.split()
        return called, self.load("output_{}.npy")

    def check_values(self, results):
        for layer, found, expected in zip(self.layers, results, self.expected, strict=True):
            error = allowed_error(layer, expected) * (
                WINOGRAD_ERROR / DIRECT_ERROR if "winograd" in self.kernel else 1
            )
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape), layer
            np.testing.assert_allclose(found.astype(float), expected, rtol=0, atol=error, err_msg=str(layer))

    def check_bits(self, results):
        assert_same_bits(b"".join(result.tobytes() for result in results), self.on_host)


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    return functools.cache(lambda name: Family(name, tmp_path_factory.mktemp("family")))


@pytest.mark.parametrize("name", FAMILIES)
def test_each_layer_is_one_kernel_that_gives_the_right_values_within_its_memory(families, name):
    family = families(name)
    family.check_values(family.on_host)
    assert family.called.count(family.kernel) == len(family.layers)
    assert set(family.called) <= {family.kernel, "formula", "transpose"}  # These bring in the operands.


@pytest.mark.release_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
@pytest.mark.parametrize("name", [name for name in FAMILIES if not name.endswith(("windows", "move"))])
def test_without_fused_multiply_add_only_float_products_differ(families, name):
    family = families(name)
    _, results = family.run_guarded("x86-64", "x86-64")
    family.check_values(results)
    if not any(getattr(layer, "rough", False) for layer in family.layers):
        family.check_bits(results)


@pytest.mark.release_only
@pytest.mark.parametrize(("name", "level"), EMULATED, ids=lambda value: getattr(value, "name", value))
def test_emulated_cpus_give_the_same_bits(families, name, level):
    family = families(name)
    options = ["--target", "cpu", "--no-cache", "--cpu", level.name, "-o", family.folder / "model.npuc"]
    npuc("compile", family.path, *options)
    assert_same_bits(run_on_core(level, family.folder, family.feeds.values()), family.on_host)
