"""Quantized .tflite models with random weights that make Vela use every part of the NPU.

`NAMES` lists them, as "<kind>-<type>", and `generate(name)` returns one as bytes.
"""

import math
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support.tflite_builder import Builder

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NONE, RELU, RELU6 = (getattr(schema.ActivationFunctionType, name) for name in ("NONE", "RELU", "RELU6"))
SPAN = 12.3  # of most tensors


def image(b, shape=(1, 13, 11, 19), span=SPAN):
    return b.input(b.activation(shape, span))


def windows(x, kernel, stride, padding, dilation=1):
    """The height and width of the result of sliding a window over `x`."""
    lost = [0 if padding == SAME else (k - 1) * dilation for k in kernel]
    return [
        math.ceil((size - cut) / step) for size, cut, step in zip(x.shape[1:3], lost, stride, strict=True)
    ]


def random_weights(rng, shape, style):
    """Each style leads Vela's weight encoder to other kinds of slice."""
    if style == "few":
        return rng.choice([-90, -7, 0, 3, 64], shape)
    if style == "uniform":
        return rng.integers(-127, 127, shape, endpoint=True)
    values = rng.normal(0, 45, shape).round().clip(-127, 127)
    return values * (rng.random(shape) < 0.1) if style == "sparse" else values


def weights_and_bias(b, x, shape, axis, style="normal", per_channel=True, gain=1.0):
    """Scaled so that the result spreads about `gain` times as wide as `x`."""
    channels = shape[axis]
    values = random_weights(b.rng, shape, style)
    scale = gain / math.sqrt(np.square(values).sum() / channels)
    if b.dtype == np.uint8:
        weights = b.constant((values + 121).clip(0, 255), "uint8", scale=scale, zero_point=121)
    else:
        scale = scale * b.rng.uniform(0.5, 1.2, channels) if per_channel else scale
        weights = b.constant(values, "int8", scale=scale, axis=axis)
    bias_scale = np.float32(x.scale) * np.float32(scale)
    bias = b.rng.normal(0, x.span / 30, channels) / bias_scale
    return weights, b.constant(bias, "int64" if b.dtype == np.int16 else "int32", scale=bias_scale)


def sliding(stride, padding, **fields):
    return dict(padding=padding, strideH=stride[0], strideW=stride[1], **fields)


def conv(
    b, x, depth, kernel=(3, 3), stride=(1, 1), padding=SAME, dilation=1, clamp=NONE, style="normal", gain=1.0
):
    constants = weights_and_bias(b, x, (depth, *kernel, x.shape[3]), 0, style, gain=gain)
    y = b.activation((1, *windows(x, kernel, stride, padding, dilation), depth), SPAN * 1.1)
    fields = sliding(stride, padding, dilationHFactor=dilation, dilationWFactor=dilation)
    return b.operator("CONV_2D", [x, *constants], y, "Conv2D", fusedActivationFunction=clamp, **fields)


def depthwise(b, x, kernel=(3, 3), stride=(1, 1), padding=SAME, dilation=1, multiplier=1):
    depth = x.shape[3] * multiplier
    constants = weights_and_bias(b, x, (1, *kernel, depth), 3)
    y = b.activation((1, *windows(x, kernel, stride, padding, dilation), depth), SPAN * 1.1)
    fields = sliding(stride, padding, dilationHFactor=dilation, dilationWFactor=dilation)
    return b.operator(
        "DEPTHWISE_CONV_2D", [x, *constants], y, "DepthwiseConv2D", depthMultiplier=multiplier, **fields
    )


def transposed_conv(b, x, kernel, padding):
    weights, bias = weights_and_bias(b, x, (10, kernel, kernel, x.shape[3]), 0)
    sides = [2 * side + (0 if padding == SAME else kernel - 2) for side in x.shape[1:3]]
    y = b.activation((1, *sides, 10), SPAN * 0.7)
    inputs = [b.constant(y.shape), weights, x, bias]
    return b.operator("TRANSPOSE_CONV", inputs, y, "TransposeConv", **sliding((2, 2), padding))


def fully_connected(b, x, depth):
    constants = weights_and_bias(b, x, (depth, x.shape[-1]), 0, per_channel=False)
    y = b.activation((math.prod(x.shape[:-1]), depth), SPAN * 1.1)
    return b.operator("FULLY_CONNECTED", [x, *constants], y, "FullyConnected")


def pool(b, x, kind, kernel, stride=(1, 1), padding=VALID):
    y = b.like(x, (1, *windows(x, kernel, stride, padding), x.shape[3]))
    fields = sliding(stride, padding, filterHeight=kernel[0], filterWidth=kernel[1])
    return b.operator(f"{kind}_POOL_2D", [x], y, "Pool2D", **fields)


def arithmetic(b, kind, x, z):
    shape = np.broadcast_shapes(x.shape, z.shape)
    y = b.activation(shape, x.span * z.span / 2.3 if kind == "MUL" else (x.span + z.span) * 0.8)
    return b.operator(kind, [x, z], y, kind.title(), **({} if kind == "MUL" else {"potScaleInt16": False}))


def binary(b, kind, first=(1, 13, 11, 19), second=(1, 13, 11, 19), span=7.7):
    return arithmetic(b, kind, image(b, first), image(b, second, span))


def with_constant(b, kind, shape):
    x, limits = image(b), np.iinfo(b.dtype)
    values = b.rng.integers(limits.min, limits.max, shape) if shape else limits.max - 17
    return arithmetic(b, kind, x, b.constant(values, b.dtype, scale=x.scale * 1.7, zero_point=x.zero_point))


def extreme(b, kind):
    x = image(b)
    return b.operator(kind, [x, b.input(b.like(x))], b.like(x))


def unary(b, x, kind, span, options=None, dtype=None, **fields):
    return b.operator(kind, [x], b.activation(x.shape, span, dtype), options, **fields)


def bounded(b, x, kind, options=None, **fields):
    """TFLite fixes the output quantization of functions with a bounded range."""
    if b.dtype == np.int16:
        y = b.tensor(x.shape, b.dtype, 2**-15)
    elif kind == "TANH":
        y = b.tensor(x.shape, b.dtype, 2**-7, np.iinfo(b.dtype).min + 128)
    else:
        y = b.tensor(x.shape, b.dtype, 2**-8, np.iinfo(b.dtype).min)
    return b.operator(kind, [x], y, options, **fields)


def softmax(b, x):
    return bounded(b, x, "SOFTMAX", "Softmax", beta=1.0)


def mean(b, x):
    y = b.activation((1, 1, 1, x.shape[3]), x.span / 7)
    return b.operator("MEAN", [x, b.constant([1, 2])], y, "Reducer", keepDims=True)


def resize(b, x, kind, **fields):
    sides = [2 * side - fields.get("alignCorners", False) for side in x.shape[1:3]]
    options = "Resize" + kind.title().replace("_", "")
    return b.operator(
        f"RESIZE_{kind}", [x, b.constant(sides)], b.like(x, (1, *sides, x.shape[3])), options, **fields
    )


def concat(b, axis):
    x = image(b)
    shapes = [
        [size if i == axis else side for i, side in enumerate(x.shape)] for size in (5, x.shape[axis] + 5)
    ]
    inputs = [x, b.input(b.like(x, shapes[0]))]
    return b.operator("CONCATENATION", inputs, b.like(x, shapes[1]), "Concatenation", axis=axis)


def pad(b, x):
    amounts = np.array([[0, 0], [1, 2], [3, 1], [0, 0]])
    return b.operator("PAD", [x, b.constant(amounts)], b.like(x, (x.shape + amounts.sum(1)).tolist()), "Pad")


def transpose(b, x, order):
    return b.operator(
        "TRANSPOSE", [x, b.constant(order)], b.like(x, [x.shape[i] for i in order]), "Transpose"
    )


def crop(b, x):
    shape = (1, 7, 6, 11)
    return b.operator("SLICE", [x, b.constant([0, 2, 3, 5]), b.constant(shape)], b.like(x, shape), "Slice")


def matrix_product(b):
    x, z = image(b, (2, 12, 20)), image(b, (2, 20, 18))
    return b.operator("BATCH_MATMUL", [x, z], b.activation((2, 12, 18), 3 * SPAN**2), "BatchMatMul")


def arg_max(b, x):
    y = b.tensor(x.shape[:3], "int64")
    return b.operator("ARG_MAX", [x, b.constant(3)], y, "ArgMax", outputType=schema.TensorType.INT64)


def leaky_relu_on_one_grid(b, x):
    return b.operator("LEAKY_RELU", [x], b.like(x), "LeakyRelu", alpha=0.17)


def cascade(b):
    """Large tensors between small ones, which Vela cuts into stripes and keeps in rolling buffers."""
    x = conv(b, image(b, (1, 61, 47, 3)), 40, clamp=RELU6)
    x = conv(b, depthwise(b, x), 24, (1, 1))
    x = pool(b, conv(b, x, 33, (5, 3), dilation=2), "MAX", (3, 3), (2, 2), SAME)
    return conv(b, x, 5, stride=(2, 2), padding=VALID)


def residual_network(b):
    """Weights large enough to be sliced and staged through SRAM, and a tensor with two readers."""
    x = conv(b, image(b, (1, 14, 14, 8)), 96, stride=(2, 2), clamp=RELU)
    branch = conv(b, conv(b, x, 200, clamp=RELU), 96, (1, 1))
    return fully_connected(b, pool(b, arithmetic(b, "ADD", x, branch), "AVERAGE", (7, 7)), 50)


def table_chain(b):
    """Tables fused into convolutions, with plain operations between that destroy them on 16-bank parts."""
    x = bounded(b, conv(b, image(b), 20), "LOGISTIC")
    x = bounded(b, conv(b, x, 17, gain=4), "TANH")
    x = unary(b, depthwise(b, conv(b, x, 18, gain=4)), "HARD_SWISH", 9)
    return bounded(b, conv(b, x, 9, gain=2), "LOGISTIC")


def on_image(layer, *arguments, shape=(1, 13, 11, 19), span=SPAN, **options):
    return lambda b: layer(b, image(b, shape, span), *arguments, **options)


EVERY_TYPE = {
    "conv_1x1": on_image(conv, 41, (1, 1), shape=(1, 9, 7, 70), style="uniform"),
    "conv_3x3_relu6": on_image(conv, 23, clamp=RELU6),
    "conv_3_inputs": on_image(conv, 18, (7, 7), (2, 2), shape=(1, 37, 41, 3)),
    "conv_1_output": on_image(conv, 1),
    "conv_stride_3": on_image(conv, 9, (5, 3), (3, 2), VALID),
    "conv_dilated": on_image(conv, 12, (5, 6), dilation=2),
    "conv_11x9": on_image(conv, 10, (11, 9), shape=(1, 14, 12, 33)),
    "conv_sparse": on_image(conv, 40, shape=(1, 5, 5, 64), style="sparse"),
    "conv_few_values": on_image(conv, 40, shape=(1, 5, 5, 64), style="few"),
    "depthwise_3x3": on_image(depthwise, shape=(1, 21, 35, 37)),
    "depthwise_stride_2": on_image(depthwise, (5, 3), (2, 2)),
    "depthwise_dilated": on_image(depthwise, (3, 5), padding=VALID, dilation=2),
    "depthwise_11x9": on_image(depthwise, (11, 9)),
    "depthwise_multiplier": on_image(depthwise, multiplier=6, shape=(1, 13, 11, 1)),
    "transposed_conv_same": on_image(transposed_conv, 3, SAME),
    "transposed_conv_valid": on_image(transposed_conv, 3, VALID),
    "fully_connected": on_image(fully_connected, 137, shape=(1, 300)),
    "fully_connected_batch": on_image(fully_connected, 35, shape=(4, 50)),
    "max_pool_padded": on_image(pool, "MAX", (3, 3), (2, 2), SAME),
    "max_pool_11x9": on_image(pool, "MAX", (11, 9)),
    "average_pool_2x2": on_image(pool, "AVERAGE", (2, 2), (2, 2)),
    "average_pool_padded": on_image(pool, "AVERAGE", (4, 5), padding=SAME),
    "average_pool_11x9": on_image(pool, "AVERAGE", (11, 9)),
    "minimum": partial(extreme, kind="MINIMUM"),
    "maximum": partial(extreme, kind="MAXIMUM"),
    "leaky_relu": on_image(unary, "LEAKY_RELU", SPAN, "LeakyRelu", alpha=0.17),
    "relu": on_image(unary, "RELU", SPAN * 0.9),
    "requantize": on_image(unary, "QUANTIZE", SPAN * 1.3),
    "logistic": on_image(bounded, "LOGISTIC"),
    "tanh": on_image(bounded, "TANH", span=6),
    "softmax": on_image(softmax, shape=(9, 21), span=6),
    "softmax_dominated": on_image(softmax, shape=(60, 4), span=60),
    "mean": on_image(mean, shape=(1, 7, 9, 40)),
    "resize_nearest": on_image(resize, "NEAREST_NEIGHBOR"),
    "resize_bilinear": on_image(resize, "BILINEAR"),
    "resize_bilinear_corners": on_image(resize, "BILINEAR", alignCorners=True),
    "resize_bilinear_centres": on_image(resize, "BILINEAR", halfPixelCenters=True),
    "concat_channels": partial(concat, axis=3),
    "concat_columns": partial(concat, axis=2),
    "pad": on_image(pad),
    "crop": on_image(crop),
    "cascade": cascade,
    "residual_network": residual_network,
}
for kind in ("ADD", "SUB", "MUL"):
    EVERY_TYPE |= {
        kind.lower(): partial(binary, kind=kind),
        f"{kind.lower()}_larger_second": partial(binary, kind=kind, span=29.1),
        f"{kind.lower()}_equal_scales": partial(binary, kind=kind, span=SPAN),
        f"{kind.lower()}_broadcast_first": partial(binary, kind=kind, first=(1, 1, 1, 19)),
        f"{kind.lower()}_broadcast_channels": partial(binary, kind=kind, second=(1, 13, 11, 1)),
        f"{kind.lower()}_scalar": partial(with_constant, kind=kind, shape=()),
        f"{kind.lower()}_constant": partial(with_constant, kind=kind, shape=(1, 1, 11, 19)),
    }

SIGNED = {
    "abs": on_image(unary, "ABS", SPAN * 1.2),
    "exp": on_image(unary, "EXP", 19, span=4),
    "transpose_rows": on_image(transpose, [0, 2, 1, 3]),
    "transpose_channels": on_image(transpose, [0, 3, 1, 2]),
}

INT8 = {
    "hard_swish": on_image(unary, "HARD_SWISH", SPAN),
    "widen": on_image(unary, "QUANTIZE", SPAN * 1.3, dtype="int16"),
    "to_unsigned": on_image(unary, "QUANTIZE", SPAN * 1.3, dtype="uint8"),
    "table_chain": table_chain,
    "matrix_product": matrix_product,
    "arg_max": on_image(arg_max, shape=(1, 13, 11, 70)),
}

INT16 = {"leaky_relu_on_one_grid": on_image(leaky_relu_on_one_grid)}

KINDS = {"int8": EVERY_TYPE | SIGNED | INT8, "uint8": EVERY_TYPE, "int16": EVERY_TYPE | SIGNED | INT16}
NAMES = [f"{kind}-{dtype}" for dtype, kinds in KINDS.items() for kind in kinds]


def generate(name):
    kind, dtype = name.split("-")
    builder = Builder(name, dtype)
    return builder.finish(KINDS[dtype][kind](builder))
