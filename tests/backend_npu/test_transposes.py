"""Transposes that move the last axis, large enough to run in tiles, against numpy."""

import numpy as np
import pytest

from support.offload import Layers, run_offloaded

# Each with the cycles for an element that it must stay under. One at a time, an element takes at least 4.
TRANSPOSES = [
    ([1, 3, 50, 61], [0, 2, 3, 1], 1),
    ([1, 50, 61, 3], [0, 3, 1, 2], 2),
    ([1, 403, 84], [0, 2, 1], 2.5),
    ([1, 84, 403], [0, 2, 1], 2.5),
    ([2, 13, 700], [0, 2, 1], 2),
    ([196, 2, 58], [0, 2, 1], 2),
    ([19, 300, 21], [2, 1, 0], 3),
]


def add_transpose(model, shape, perm):
    name = model.input(shape, model.dtype)
    moved = model.node("Transpose", model.dequantize(name, 0.1, 3), perm=perm)
    return model.quantize(moved, 0.1, 3, model.dtype), model.feeds[name].transpose(perm)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_tiles_move_every_element_unchanged(tmp_path, dtype):
    model = Layers(dtype)
    outputs, expected = zip(*(add_transpose(model, *case[:2]) for case in TRANSPOSES), strict=True)
    results, _ = run_offloaded(tmp_path, model, outputs, "ethos-u65-256")
    for result, wanted, case in zip(results, expected, TRANSPOSES, strict=True):
        np.testing.assert_array_equal(result, wanted, str(case))


@pytest.mark.parametrize(("shape", "perm", "cycles"), TRANSPOSES)
@pytest.mark.release_only
def test_tiles_are_faster_than_single_elements(tmp_path, shape, perm, cycles):
    model = Layers()
    output, _ = add_transpose(model, shape, perm)
    _, report = run_offloaded(tmp_path, model, [output], "ethos-u55-128")
    assert report["estimate"]["npu_cycles"] / np.prod(shape) < cycles
