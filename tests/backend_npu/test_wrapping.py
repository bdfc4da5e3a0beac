"""Plain int32 sums and products wrap around on the NPU, as numpy's do."""

import numpy as np
import pytest

from support.offload import Layers, run_offloaded

EDGES = np.int32(
    [0, 1, -1, 2**15 - 1, 2**15, -(2**15), 2**16, 2**31 - 1, -(2**31), 2**31 - 2**15, 2**15 - 2**31]
)


@pytest.mark.parametrize("target", ["ethos-u55-64", "ethos-u65-256"])
def test_every_pair_of_edges_and_random_words(tmp_path, target):
    model = Layers()
    words = np.concatenate([EDGES, model.rng.integers(-(2**31), 2**31, 20, np.int32)])
    operands = []
    for values in (words[:, None], words[None, :], np.tile(words, (len(words), 1))):
        operands.append((model.input(values.shape, np.int32), values))
        model.feeds[operands[-1][0]] = values
    column, row, square = operands
    scalar = model.constant(-77777, np.int32), np.int32(-77777)

    outputs, expected = [], []
    for op, function in {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}.items():
        for (a, x), (b, y) in [(square, column), (column, square), (column, row), (scalar, square)]:
            outputs.append(model.node(op, a, b))
            expected.append(function(x, y))
    actual, _ = run_offloaded(tmp_path, model, outputs, target)
    assert [array.tolist() for array in actual] == [array.tolist() for array in expected]
