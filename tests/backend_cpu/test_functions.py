"""The vectorised functions keep the bounds of docs/cpu-float.md, against numpy in double precision."""

import math

import numpy as np
import onnx
import pytest

from support import npuc
from support.cpu_levels import LEVELS, assert_same_bits, run_on_core
from support.onnx_models import Model

# Each has its exact value, and the most that it may be wrong by, in units in the last place.
FUNCTIONS = {
    "Exp": (np.exp, 1.5),
    "Log": (np.log, 1.5),
    "Sqrt": (np.sqrt, 0.5),
    "Sigmoid": (lambda x: np.exp(-np.logaddexp(0, -x)), 3),
    "Tanh": (np.tanh, 3),
    "Softplus": (lambda x: np.logaddexp(0, x), 3),
    "Erf": (np.vectorize(math.erf), 3),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 1.5),
    "Floor": (np.floor, 0),
    "Ceil": (np.ceil, 0),
    "Round": (np.rint, 0),
}
HALVES = [onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16]
SPECIAL = [
    0,
    np.inf,
    np.nan,
    1e-45,
    1e-38,
    0.5,
    1,
    4,
    10,
    87.3,
    88.72,
    88.73,
    103.9,
    2**23 - 0.5,
    65519,
    65520,
    3e38,
]


def make_samples(count):
    """Any bit patterns, and as many numbers again from where the functions bend."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 0x7F800000, count, np.uint32).view(np.float32)
    sizes = np.concatenate([SPECIAL, patterns, rng.exponential(2, count)], dtype=np.float32)
    return np.concatenate([sizes, -sizes])


def save_model(folder, samples):
    model = Model()
    x = model.input(samples.shape, sample=samples)
    halves = [
        model.node("Cast", model.node("Cast", x, to=half), to=onnx.TensorProto.FLOAT) for half in HALVES
    ]
    onnx.save(model.build_untyped(*(model.node(op, x) for op in FUNCTIONS), *halves), folder / "model.onnx")
    return folder / "model.onnx"


def run_on_host(folder, samples):
    np.save(folder / "x.npy", samples)
    options = [
        "--target",
        "cpu",
        "--no-cache",
        "--threads",
        3,
        "--input",
        folder / "x.npy",
        "--output",
        folder,
    ]
    npuc("run", save_model(folder, samples), *options)
    return [np.load(folder / f"output_0_{index}.npy") for index in range(len(FUNCTIONS) + len(HALVES))]


def test_functions_are_within_their_bounds(tmp_path):
    samples = make_samples(50_000)
    *results, f16, bf16 = run_on_host(tmp_path, samples)
    with np.errstate(all="ignore"):
        for (op, (function, bound)), found in zip(FUNCTIONS.items(), results, strict=True):
            exact = function(samples.astype(float))
            nearest = exact.astype(np.float32)
            is_finite = np.isfinite(nearest)
            np.testing.assert_array_equal(found[~is_finite], nearest[~is_finite], op)
            errors = np.abs(found - exact)[is_finite] / np.spacing(np.abs(nearest[is_finite]))
            assert errors.max() <= bound, op
        for half, found in zip(HALVES, (f16, bf16), strict=True):
            rounded = samples.astype(onnx.helper.tensor_dtype_to_np_dtype(half))
            np.testing.assert_array_equal(found, rounded.astype(np.float32))


@pytest.mark.release_only
@pytest.mark.parametrize("name", ["x86-64", "cortex-m55"])
def test_levels_that_lack_an_instruction_give_the_same_bits(tmp_path, name):
    """The first has no fused multiply-add and no float16, and the second's vector unit no subnormals."""
    (level,) = (level for level in LEVELS if level.name == name)
    samples = make_samples(1000)
    expected = run_on_host(tmp_path, samples)
    npuc(
        "compile",
        tmp_path / "model.onnx",
        "--target",
        "cpu",
        "--no-cache",
        "--cpu",
        name,
        "-o",
        tmp_path / "model.npuc",
    )
    found = np.frombuffer(run_on_core(level, tmp_path, [samples]), np.float32)
    found, expected = (np.where(np.isnan(x), np.float32("nan"), x) for x in (found, np.concatenate(expected)))
    assert_same_bits(found.tobytes(), [expected])
