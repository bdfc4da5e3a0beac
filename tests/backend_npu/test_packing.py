"""Convolutions with few channels run in other forms, which give the very integers of plain arithmetic."""

import numpy as np
import pytest

from support.offload import Layers, run_offloaded

# Height, width, inputs and outputs; then the kernel, the strides, and the pads as ONNX orders them;
# and for a depthwise convolution the groups.
LAYERS = [
    ((49, 10, 1, 64), (10, 4), (2, 2), (4, 1, 5, 1)),
    ((48, 48, 3, 32), (3, 3), (2, 2), (0, 0, 1, 1)),
    ((40, 40, 3, 24), (7, 7), (2, 2), (3, 3, 3, 3)),
    ((47, 48, 1, 8), (3, 3), (2, 2), (1, 1, 1, 1)),
    ((33, 31, 1, 64), (5, 5), (1, 1), (2, 2, 2, 2)),
    ((50, 45, 1, 48), (11, 7), (3, 3), (5, 4, 1, 0)),
    ((40, 48, 2, 1), (3, 5), (1, 1), (1, 2, 1, 0)),
    ((40, 48, 3, 3), (1, 1), (1, 1), (0, 0, 0, 0)),
    ((30, 60, 4, 2), (2, 2), (1, 3), (0, 1, 0, 0)),
    ((64, 64, 2, 2), (3, 3), (1, 1), (1, 1, 1, 1), 2),
    ((64, 64, 3, 3), (5, 3), (2, 2), (2, 1, 2, 1), 3),
]


def add_layer(model, sizes, kernel, strides, pads, groups=1):
    """Returns the output and its integers. The factor is an odd number over 2^20, so there is no error."""
    height, width, inputs, outputs = sizes
    middle = int(np.iinfo(model.dtype).min) + 128
    name = model.input([2, height, width, inputs], model.dtype)
    x = model.node("Transpose", model.dequantize(name, 1, middle - 9), perm=[0, 3, 1, 2])
    weights = model.rng.integers(0, 256, [outputs, inputs // groups, *kernel]).astype(np.uint8)
    zero_points, bias = model.rng.integers(120, 136, outputs), model.rng.integers(-9999, 9999, outputs)
    factors = 2 * model.rng.integers(200, 600, outputs) + 1
    w = model.dequantize(weights, factors / 2**20, zero_points, axis=0)
    b = model.dequantize(bias.astype(np.int32), factors / 2**20, axis=0)
    y = model.node(
        "Transpose", model.node("Conv", x, w, b, strides=strides, pads=pads, group=groups), perm=[0, 2, 3, 1]
    )

    padded = np.pad(model.feeds[name].astype(int) - middle + 9, [(0, 0), pads[0::2], pads[1::2], (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel, (1, 2))[
        :, :: strides[0], :: strides[1]
    ]
    dense = weights - zero_points.reshape(-1, 1, 1, 1)
    dense = dense if groups == 1 else dense * np.eye(groups, dtype=int)[:, :, None, None]
    sums = np.tensordot(windows, dense, ([3, 4, 5], [1, 2, 3])) + bias
    expected = np.clip((sums * factors + 2**19) >> 20, -128, 127) + middle
    return model.quantize(y, 1, middle, model.dtype), expected


@pytest.mark.parametrize(("dtype", "target"), [(np.int8, "ethos-u55-128"), (np.uint8, "ethos-u65-512")])
def test_packed_convolutions_are_exact(tmp_path, dtype, target):
    model = Layers(dtype)
    outputs, expected = zip(*(add_layer(model, *layer) for layer in LAYERS), strict=True)
    results, _ = run_offloaded(tmp_path, model, outputs, target)
    for result, wanted, layer in zip(results, expected, LAYERS, strict=True):
        np.testing.assert_array_equal(result, wanted, str(layer))


# The plain form takes a pass of the MAC array for every four taps and eight outputs: two cycles a pixel.
@pytest.mark.parametrize(("index", "share"), [(0, 0.5), (2, 0.65), (6, 0.5), (9, 0.6)])
@pytest.mark.release_only
def test_packing_beats_the_least_time_of_the_plain_form(tmp_path, index, share):
    model = Layers()
    output, expected = add_layer(model, *LAYERS[index])
    _, report = run_offloaded(tmp_path, model, [output], "ethos-u55-128")
    *pixels, outputs = expected.shape
    plain_cycles = 2 * np.prod(pixels) * -(-outputs // 8) * -(-np.prod(LAYERS[index][1]) // 4)
    assert report["estimate"]["npu_cycles"] < share * plain_cycles
