"""Concatenations and slices cost no operation, and change no bit."""

import numpy as np
import pytest

from support import npuc, tool
from support.offload import Layers, offload_errors

GRID = (0.04, -3)


def image(m, channels, side=6):
    return on_grid(m, m.node("Transpose", m.source([1, side, side, channels], *GRID), perm=[0, 3, 1, 2]))


def on_grid(m, x):
    return m.qdq(x, *GRID, m.dtype)


def silu(m, x):
    return m.node("Mul", x, m.rounded(m.node("Sigmoid", x)))


def last_layer(m, x):
    return m.sink(m.node("Transpose", m.conv(x, 8, 1), perm=[0, 2, 3, 1]))


def cross_stage_block(half):
    """YOLO's C2f: both halves of a convolution, and a residual of the second, are joined."""

    def build(m):
        first, second = m.node(
            "Split", on_grid(m, m.conv(image(m, 8), 2 * half, 1)), axis=1, num_outputs=2, outputs=2
        )
        second = on_grid(m, second)
        third = m.node("Add", second, m.rounded(m.conv(second, half, 3, pads=[1, 1, 1, 1])))
        joined = m.node("Concat", on_grid(m, first), second, on_grid(m, third), axis=1)
        return last_layer(m, on_grid(m, joined))

    return build


def parts_on_their_own_grids(m):
    parts = [m.rounded(silu(m, m.rounded(m.conv(image(m, 8), channels, 1)))) for channels in (5, 16)]
    return last_layer(m, m.rounded(m.node("Concat", *parts, axis=1)))


def nested_concatenations(m):
    x = on_grid(m, m.conv(image(m, 8), 16, 1))
    for _ in range(3):
        x = on_grid(m, m.node("Concat", x, on_grid(m, m.conv(x, 7, 1)), axis=1))
    return last_layer(m, x)


def rows_into_the_output(m):
    parts = [on_grid(m, m.conv(image(m, 8), 9, [height, 1])) for height in (1, 3)]
    joined = m.node("Transpose", m.node("Concat", *parts, axis=2), perm=[0, 2, 3, 1])
    return m.quantize(joined, *GRID, m.dtype)


def strided_slice(m):
    return last_layer(
        m, on_grid(m, m.node("Slice", image(m, 20, 9), [3, 1, 0], [14, 9, 8], [1, 2, 3], [1, 2, 3]))
    )


def one_part_twice(m):
    x = on_grid(m, m.conv(image(m, 8), 16, 1))
    return last_layer(m, on_grid(m, m.node("Concat", x, x, axis=1)))


def part_that_is_flattened(m):
    """A matrix product needs its row in one piece, so that part stays where it is."""
    x, y = (on_grid(m, m.conv(image(m, 8, 2), 3, 1)) for _ in range(2))
    gate = m.rounded(m.gemm(on_grid(m, m.node("Flatten", x)), 6))
    joined = on_grid(m, m.node("Concat", x, y, axis=1))
    return last_layer(m, m.rounded(m.node("Mul", joined, on_grid(m, m.node("Reshape", gate, [1, 6, 1, 1])))))


# Each model, and how many elementwise operations it needs. All its other operations are convolutions.
CASES = {
    "cross_stage_block": (cross_stage_block(16), 1),
    "thin_cross_stage_block": (cross_stage_block(5), 1),
    "parts_on_their_own_grids": (parts_on_their_own_grids, 0),
    "nested_concatenations": (nested_concatenations, 0),
    "rows_into_the_output": (rows_into_the_output, 0),
    "strided_slice": (strided_slice, 0),
    "one_part_twice": (one_part_twice, 1),
    "part_that_is_flattened": (part_that_is_flattened, 2),
}


@pytest.mark.parametrize("name", CASES)
def test_no_copy_is_left(tmp_path, name):
    build, elementwise = CASES[name]
    model = Layers()
    (errors,) = offload_errors(tmp_path, model, [build(model)], "ethos-u55-128")
    assert np.abs(errors).max() <= 1
    kinds = [
        line.split()[0] for line in tool("ethos_signatures", tmp_path / "model.npuc").stdout.splitlines()
    ]
    assert [kind for kind in kinds if kind != "CONV"] == ["ELEMENTWISE"] * elementwise
    # The build that keeps its layers makes every copy, and must give the same bits.
    npuc("verify", tmp_path / "model.onnx", "--target", "ethos-u55-128")


def random_step(m, values):
    """A node on some of the latest values, which are pairs of a name and a shape."""
    rng = m.rng
    x, shape = values[-rng.integers(1, min(len(values), 3) + 1)]
    axis, kind = int(rng.integers(len(shape))), rng.integers(7)
    if kind == 0:
        start, step = int(rng.integers(shape[axis] // 2 + 1)), int(rng.choice([1, 1, 1, 2]))
        size = len(range(start, shape[axis], step))
        y = m.node("Slice", x, [start], [shape[axis]], [axis], [step])
        return y, (*shape[:axis], size, *shape[axis + 1 :])
    if kind == 1:
        perm = rng.permutation(len(shape)).tolist()
        return m.node("Transpose", x, perm=perm), tuple(shape[i] for i in perm)
    if kind == 2:
        shape = tuple(rng.permutation(shape).tolist())
        return m.node("Reshape", x, list(shape)), shape
    if kind == 3:
        return m.node("Max", x, rng.choice([y for y, other in values if other == shape])), shape
    if kind == 4 or np.prod(shape) > 5000:
        return m.node("LeakyRelu", x, alpha=0.9), shape
    fits = [value for value in values if np.array_equal(np.delete(value[1], axis), np.delete(shape, axis))]
    parts = [(x, shape), *(fits[i] for i in rng.integers(len(fits), size=rng.integers(1, 3)))]
    size = sum(other[axis] for _, other in parts)
    return m.node("Concat", *(y for y, _ in parts), axis=axis), (*shape[:axis], size, *shape[axis + 1 :])


@pytest.mark.parametrize("seed", range(3))
def test_random_movement_is_exact(tmp_path, seed):
    model, outputs = Layers(seed=seed), []
    for _ in range(25):
        shape = (*model.rng.integers(1, 7, 2).tolist(), int(model.rng.choice([1, 3, 8, 16, 32])))
        values = [(model.source(shape, *GRID), shape)]
        for _ in range(8):
            y, shape = random_step(model, values)
            grids = [(*GRID, np.int8)] * 4 + [(0.05, 7, np.int8), (0.03, 120, np.uint8)]
            integers = model.quantize(y, *grids[model.rng.integers(len(grids))])
            values.append((model.dequantize(integers), shape))
        outputs.append(model.quantize(model.node("Neg", values[-1][0]), *GRID))
    assert not any(error.any() for error in offload_errors(tmp_path, model, outputs, "ethos-u55-256"))
