"""Small .tflite cases for every operator that npuc reads, beyond the NPU's staples in tflite_models.

A case adds inputs and operators to a Builder, and returns its output or a list of them. `CASES` has them all
by "<kind>-<type>", and `combine` puts many into one model, so that one process checks them all.
"""

import zlib

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support import tflite_models as m
from support.tflite_builder import Builder
from support.tflite_models import SAME, SPAN, VALID, image, on_image

SMALL = (1, 5, 6, 7)


def plain(b, shape=SMALL, dtype="float32"):
    return b.input(b.tensor(shape, dtype))


def source(b, shape=SMALL, span=SPAN):
    return plain(b, shape, b.dtype) if b.dtype in (np.float32, np.int32) else image(b, shape, span)


def result(b, shape, span=SPAN):
    return b.tensor(shape, b.dtype) if b.dtype in (np.float32, np.int32) else b.activation(shape, span)


def positive(b, shape=SMALL):
    """A source above 0, with the operator that makes it so."""
    x = source(b, shape)
    floor = b.constant(
        0.3 if x.scale is None else x.zero_point + 0.3 / x.scale,
        b.dtype,
        scale=x.scale,
        zero_point=x.zero_point,
    )
    return b.operator("MAXIMUM", [x, floor], b.like(x))


def function(kind, span=SPAN, make=source, options=None, **fields):
    return lambda b: b.operator(kind, [make(b)], result(b, SMALL, span), options, **fields)


def pair(kind, second=SMALL, span=SPAN, dtype=None, make=source, options=None, **fields):
    def case(b):
        inputs = [make(b), make(b, second)]
        y = b.tensor(SMALL, dtype) if dtype else result(b, SMALL, span)
        return b.operator(kind, inputs, y, options, **fields)

    return case


def moves(kind, shape, *constants, of=SMALL, options=None, **fields):
    def case(b):
        x = source(b, of)
        return b.operator(kind, [x, *map(b.constant, constants)], b.like(x, shape), options, **fields)

    return case


def reduces(kind, axes, keep=False, span=SPAN, of=SMALL):
    def case(b):
        x, shape = (
            source(b, of),
            np.zeros(of).sum(tuple({axis % len(of) for axis in axes}), keepdims=keep).shape,
        )
        y = b.tensor(shape, x.dtype, x.scale, x.zero_point) if "_M" in kind else result(b, shape, span)
        return b.operator(kind, [x, b.constant(axes)], y, "Reducer", keepDims=keep)

    return case


def finds(kind, axis, dtype="int32", of=SMALL):
    def case(b):
        y = b.tensor(np.zeros(of).sum(axis).shape, dtype)
        options = kind.title().replace("_", "")
        code = getattr(schema.TensorType, dtype.upper())
        return b.operator(kind, [source(b, of), b.constant(axis)], y, options, outputType=code)

    return case


def strided(shape, begin, end, strides, **masks):
    return moves("STRIDED_SLICE", shape, begin, end, strides, options="StridedSlice", **masks)


def resizes(kind, sides, **fields):
    options = "Resize" + kind.title().replace("_", "")
    return moves(f"RESIZE_{kind}", (1, *sides, SMALL[3]), sides, options=options, **fields)


def several(b, kind, inputs, outputs, options, **fields):
    b.operator(kind, inputs, outputs[0], options, **fields)
    b.graph.operators[-1].outputs = [tensor.index for tensor in outputs]
    return outputs


def split(b):
    x = source(b)
    return several(
        b, "SPLIT", [b.constant(-2), x], [b.like(x, (1, 5, 2, 7)) for _ in range(3)], "Split", numSplits=3
    )


def split_v(b):
    x = source(b)
    parts = [b.like(x, (1, 5, 6, size)) for size in (2, 4, 1)]
    return several(b, "SPLIT_V", [x, b.constant([2, -1, 1]), b.constant(3)], parts, "SplitV", numSplits=3)


def unpack(b):
    x = source(b, (2, 3, 5))
    return several(b, "UNPACK", [x], [b.like(x, (2, 5)) for _ in range(3)], "Unpack", num=3, axis=-2)


def pack(b):
    x = source(b, (3, 5))
    return b.operator("PACK", [x, b.input(b.like(x))], b.like(x, (3, 5, 2)), "Pack", valuesCount=2, axis=-1)


def pad_v2(b):
    x = source(b)
    fill = b.constant([37], b.dtype, scale=x.scale, zero_point=x.zero_point)
    return b.operator(
        "PADV2", [x, b.constant([[0, 0], [1, 0], [0, 2], [2, 1]]), fill], b.like(x, (1, 6, 8, 10))
    )


def prelu(b):
    slopes = b.constant(b.rng.integers(1, 100, (1, 1, 7)), "int8", scale=0.011)
    return b.operator("PRELU", [source(b), slopes], result(b, SMALL))


def matmul(first, second, shape, constant=False, **fields):
    def case(b):
        x = source(b, first)
        values = b.rng.integers(-127, 127, second)
        z = b.constant(values, b.dtype, scale=SPAN / 256) if constant else source(b, second)
        return b.operator("BATCH_MATMUL", [x, z], result(b, shape, 300), "BatchMatMul", **fields)

    return case


def dense(shape, result_shape, per_channel=False, bias=True, **fields):
    def case(b):
        x = source(b, shape)
        weights, offsets = m.weights_and_bias(b, x, (9, 14), 0, per_channel=per_channel)
        inputs = [x, weights, offsets if bias else None]
        return b.operator("FULLY_CONNECTED", inputs, result(b, result_shape), "FullyConnected", **fields)

    return case


def dense_of_two_activations(b):
    inputs = [source(b, (3, 14)), b.input(b.tensor((9, 14), b.dtype, 0.01)), None]
    return b.operator("FULLY_CONNECTED", inputs, result(b, (3, 9), 60), "FullyConnected")


def grouped_conv(b):
    x = source(b, (1, 5, 6, 8))
    constants = m.weights_and_bias(b, x, (6, 3, 3, 4), 0)
    return b.operator(
        "CONV_2D", [x, *constants], result(b, (1, 5, 6, 6)), "Conv2D", **m.sliding((1, 1), SAME)
    )


def batched_conv(b):
    x = source(b, (3, 5, 6, 8))
    constants = m.weights_and_bias(b, x, (6, 3, 3, 8), 0)
    return b.operator(
        "CONV_2D", [x, *constants], result(b, (3, 5, 6, 6)), "Conv2D", **m.sliding((1, 1), SAME)
    )


def transposed_conv(kernel, stride, padding, sides, of=SMALL, clamp=m.NONE):
    def case(b):
        x, y = source(b, of), result(b, (1, *sides, 4))
        weights, bias = m.weights_and_bias(b, x, (4, *kernel, of[3]), 0)
        fields = m.sliding(stride, padding, fusedActivationFunction=clamp)
        return b.operator(
            "TRANSPOSE_CONV", [b.constant(y.shape), weights, x, bias], y, "TransposeConv", **fields
        )

    return case


def with_int4_weights(layer):
    """The layer's weights keep their top four bits, two to a byte."""

    def case(b):
        y = layer(b)
        _, weights, bias = (b.graph.tensors[index] for index in b.graph.operators[-1].inputs)
        buffer = b.model.buffers[weights.buffer]
        nibbles = np.append(buffer.data >> 4, np.zeros(len(buffer.data) % 2, np.uint8))
        weights.type, buffer.data = schema.TensorType.INT4, nibbles[::2] | nibbles[1::2] << 4
        for tensor in (weights, bias):
            tensor.quantization.scale = tensor.quantization.scale * 16
        b.model.buffers[bias.buffer].data = (b.model.buffers[bias.buffer].data.view(bias_type(b)) // 16).view(
            np.uint8
        )
        return y

    return case


def bias_type(b):
    return np.int64 if b.dtype == np.int16 else np.int32


def wide_bias(b):
    """Beyond 32 bits, which only a 16-bit layer can have."""
    x = source(b, (1, 3, 3, 4))
    weights = b.constant(b.rng.integers(-127, 127, (3, 1, 1, 4)), "int8", scale=[1e-6] * 3)
    bias = b.constant([2**33, -(2**34), 5], "int64", scale=[np.float32(x.scale) * np.float32(1e-6)] * 3)
    return b.operator(
        "CONV_2D", [x, weights, bias], result(b, (1, 3, 3, 3)), "Conv2D", **m.sliding((1, 1), SAME)
    )


def lstm(shape=(1, 4, 6), units=5, coupled=False, peepholes=False, projected=0, **fields):
    def case(b):
        is_float, width = b.dtype == np.float32, projected or units
        batch = shape[1 if fields.get("timeMajor") else 0]

        def parameter(dims, scale, dtype="int8", limit=127):
            values = b.rng.integers(-limit, limit, dims)
            return (
                b.constant(values * scale, "float32") if is_float else b.constant(values, dtype, scale=scale)
            )

        def state(size, dtype, scale, zero_point=0):
            tensor = (
                b.tensor((batch, size), "float32")
                if is_float
                else b.tensor((batch, size), dtype, scale, zero_point)
            )
            b.graph.tensors[tensor.index].isVariable = True
            return tensor

        def gates(make, count=4):
            return [None if coupled and gate == 0 else make() for gate in range(count)]

        x, output = source(b, shape, 4), state(width, "int8", 1 / 128, 3)
        inputs = [
            x,
            *gates(lambda: parameter((units, shape[2]), 0.005)),
            *gates(lambda: parameter((units, width), 0.006)),
            *(gates(lambda: parameter(units, 0.004), 3) if peepholes else [None] * 3),
            *gates(lambda: parameter(units, (x.scale or 4 / 256) * 0.005, "int32", 8000)),
            parameter((width, units), 0.004) if projected else None,
            None,
            output,
            state(units, "int16", 2**-11),
            *[None] * 4,
        ]
        y = b.like(output, (*shape[:2], width))
        tanh = schema.ActivationFunctionType.TANH
        kind = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        b.operator(kind, inputs, y, "UnidirectionalSequenceLSTM", fusedActivationFunction=tanh, **fields)
        if not is_float:
            between = [b.tensor((0,), "int16", 2**-12) for _ in range(4)] + [b.like(output, (0,))]
            b.graph.operators[-1].intermediates = [tensor.index for tensor in between]
        return y

    return case


def float_edges(b):
    x = b.operator("QUANTIZE", [plain(b)], b.activation(SMALL, SPAN))
    return b.operator("DEQUANTIZE", [m.pool(b, x, "MAX", (2, 2))], b.tensor((1, 4, 5, 7), "float32"))


def float_conv(b):
    """With float16 weights behind a DEQUANTIZE, as the converter's float16 mode writes."""
    halves = b.constant(b.rng.normal(0, 0.2, (4, 3, 2, 7)), "float16")
    weights = b.operator("DEQUANTIZE", [halves], b.tensor(halves.shape, "float32"))
    inputs = [plain(b), weights, b.constant(b.rng.normal(0, 1, 4), "float32")]
    fields = m.sliding((2, 1), SAME, fusedActivationFunction=schema.ActivationFunctionType.RELU_N1_TO_1)
    return b.operator("CONV_2D", inputs, b.tensor((1, 3, 6, 4), "float32"), "Conv2D", **fields)


def computed_reshape(b):
    x = source(b)
    sizes = b.operator("SHAPE", [x], b.tensor((4,), "int32"), "Shape", outType=schema.TensorType.INT32)
    limits = map(b.constant, ([1], [2], [1]))
    height = b.operator(
        "STRIDED_SLICE", [sizes, *limits], b.tensor((), "int32"), "StridedSlice", shrinkAxisMask=1
    )
    shape = b.operator("PACK", [height, b.constant(-1)], b.tensor((2,), "int32"), "Pack", valuesCount=2)
    return b.operator("RESHAPE", [x, shape], b.like(x, (5, 42)))


def choose(kind, condition):
    def case(b):
        x = source(b, (3, 4))
        return b.operator(kind, [plain(b, condition, "bool"), x, b.input(b.like(x))], b.like(x))

    return case


def made_from_constants(b):
    counted = b.operator("RANGE", [*map(b.constant, (11, -3, -2))], b.tensor((7,), "int32"))
    rank = b.operator("RANK", [counted], b.tensor((), "int32"))
    filled = b.operator("FILL", [b.constant(SMALL), rank], b.tensor(SMALL, "int32"))
    x = source(b)
    zeros = b.operator("ZEROS_LIKE", [x], b.like(x))
    total = b.operator("ADD_N", [x, filled, zeros], b.like(x))
    return b.operator("MUL", [total, counted], b.like(x), "Mul")


def one_hot(b):
    inputs = [source(b, (4, 3)), b.constant(5), b.constant(2.5, "float32"), b.constant(-1, "float32")]
    return b.operator("ONE_HOT", inputs, b.tensor((4, 5, 3), "float32"), "OneHot", axis=1)


def embedding(b):
    table = b.constant(b.rng.normal(0, 1, (6, 4)), "float32")
    rows = b.operator("FLOOR_MOD", [source(b, (5,)), b.constant(6)], b.tensor((5,), "int32"))
    return b.operator("EMBEDDING_LOOKUP", [rows, table], b.tensor((5, 4), "float32"))


def truths(b, shape=SMALL):
    return plain(b, shape, "bool")


def nonzero(b, shape=SMALL):
    return b.constant(b.rng.choice([-7, -2, 3, 5], shape), b.dtype) if shape != SMALL else source(b)


def with_output(kind, dtype, scale=None, zero_point=0, make=source, options=None, **fields):
    return lambda b: b.operator(kind, [make(b)], b.tensor(SMALL, dtype, scale, zero_point), options, **fields)


def of_truths(kind):
    return lambda b: b.operator(kind, [truths(b, (9, 2)), b.constant([1])], b.tensor((9,), "bool"), "Reducer")


def l2_pool(b):
    return m.pool(b, source(b), "L2", (2, 3), (2, 1), SAME)


MARGINS = [[0, 0], [2, 1], [1, 3], [0, 0]]

EVERY_TYPE = {
    "reshape_open": moves("RESHAPE", (6, 35), [6, -1]),
    "reshape_option": moves("RESHAPE", (30, 7), options="Reshape", newShape=[-1, 7]),
    "reshape_computed": computed_reshape,
    "squeeze": moves("SQUEEZE", (1, 5, 7), of=(1, 5, 1, 7), options="Squeeze", squeezeDims=[-2]),
    "expand_dims": moves("EXPAND_DIMS", (1, 5, 6, 1, 7), -2),
    "slice_to_end": moves("SLICE", (1, 3, 6, 4), [0, 2, 0, 1], [1, -1, -1, 4]),
    "strided_steps": strided((1, 2, 2, 7), [0, 1, 0, 0], [1, 5, 99, 0], [1, 2, 3, 1], endMask=8),
    "strided_backward": strided(
        (1, 5, 2, 4), [0, 0, -2, 6], [1, 0, 0, -9], [1, -1, -2, -2], beginMask=2, endMask=2
    ),
    "strided_shrink": strided((1, 6, 3), [0, -2, 0, 4], [1, 0, 6, 7], [1, 1, 1, 1], shrinkAxisMask=2),
    "strided_ellipsis": strided(
        (1, 5, 6, 1, 2), [0, 0, 3], [0, 0, 5], [1, 1, 1], ellipsisMask=1, newAxisMask=2
    ),
    "strided_offset": strided((1, 2, 3, 4), [0, 1, 2, 3], [1, 2, 3, 4], [1, 1, 1, 1], offset=True),
    "split": split,
    "split_v": split_v,
    "pack": pack,
    "unpack": unpack,
    "pad_channels": moves("PAD", (2, 5, 6, 10), [[1, 0], [0, 0], [0, 0], [2, 1]]),
    "pad_v2": pad_v2,
    "mirror_reflect": moves("MIRROR_PAD", (1, 8, 10, 7), MARGINS, options="MirrorPad", mode=0),
    "mirror_symmetric": moves("MIRROR_PAD", (1, 8, 10, 7), MARGINS, options="MirrorPad", mode=1),
    "mirror_edge": moves(
        "MIRROR_PAD", (1, 7, 7, 7), [[0, 0], [1, 1], [1, 0], [0, 0]], options="MirrorPad", mode=1
    ),
    "reverse_rows": moves("REVERSE_V2", SMALL, [1]),
    "reverse_columns": moves("REVERSE_V2", SMALL, [2]),
    "reverse_channels": moves("REVERSE_V2", SMALL, [-1]),
    "tile": moves("TILE", (1, 10, 6, 21), [1, 2, 1, 3]),
    "transpose_batch": moves("TRANSPOSE", (4, 2, 5, 3), [2, 0, 3, 1], of=(2, 3, 4, 5)),
    "transpose_rank_5": moves("TRANSPOSE", (2, 6, 4, 3, 5), [0, 4, 2, 1, 3], of=(2, 3, 4, 5, 6)),
    "space_to_batch": moves("SPACE_TO_BATCH_ND", (6, 4, 2, 7), [2, 3], [[1, 2], [0, 0]]),
    "batch_to_space": moves("BATCH_TO_SPACE_ND", (1, 7, 4, 5), [2, 3], [[1, 0], [1, 1]], of=(6, 4, 2, 5)),
    "space_to_batch_1d": moves("SPACE_TO_BATCH_ND", (2, 3, 7), [2], [[1, 0]], of=(1, 5, 7)),
    "gather": moves("GATHER", (1, 5, 2, 2, 7), [[5, 0], [2, 2]], options="Gather", axis=-2),
    "gather_nd": moves("GATHER_ND", (2, 7), [[0, 4, 1], [0, 2, 5]]),
    "broadcast_to": moves("BROADCAST_TO", (2, 3, 4), [2, 3, 4], of=(3, 1)),
    "nearest_3_times": resizes("NEAREST_NEIGHBOR", (15, 18), halfPixelCenters=True),
    "nearest_4_times": resizes("NEAREST_NEIGHBOR", (20, 24)),
    "nearest_corners": resizes("NEAREST_NEIGHBOR", (9, 11), alignCorners=True),
    "nearest_uneven": resizes("NEAREST_NEIGHBOR", (7, 4), halfPixelCenters=True),
    "bilinear_4_times": resizes("BILINEAR", (20, 24)),
    "bilinear_corners_8": resizes("BILINEAR", (33, 41), alignCorners=True),
    "bilinear_uneven": resizes("BILINEAR", (7, 4), halfPixelCenters=True),
    "bilinear_of_one": moves(
        "RESIZE_BILINEAR", (1, 5, 3, 7), [5, 3], of=(1, 1, 1, 7), options="ResizeBilinear"
    ),
    "mean_rows": reduces("MEAN", [1]),
    "mean_repeated_axes": reduces("MEAN", [2, 1, -2]),
    "mean_channels": reduces("MEAN", [-1], keep=True, of=(1, 1, 6, 40)),
    "sum_image": reduces("SUM", [1, 2], span=150),
    "sum_channels": reduces("SUM", [3], keep=True, span=70),
    "reduce_max": reduces("REDUCE_MAX", [1, 2]),
    "reduce_max_channels": reduces("REDUCE_MAX", [3]),
    "reduce_min": reduces("REDUCE_MIN", [2], keep=True),
    "relu6": function("RELU6"),
    "select_rows": choose("SELECT", (3,)),
    "select_v2": choose("SELECT_V2", (4,)),
    "cast": with_output("CAST", "int32"),
}

NOT_16_BITS = {
    "relu_0_to_1": function("RELU_0_TO_1", 3),
    "relu_n1_to_1": function("RELU_N1_TO_1", 3),
    "gelu": function("GELU", options="Gelu"),
    "gelu_tanh": function("GELU", options="Gelu", approximate=True),
    "arg_max": finds("ARG_MAX", 3),
    "arg_max_64": finds("ARG_MAX", -1, "int64", of=(1, 100)),
    "arg_min": finds("ARG_MIN", 1),
    "space_to_depth": moves(
        "SPACE_TO_DEPTH", (1, 2, 3, 12), of=(1, 4, 6, 3), options="SpaceToDepth", blockSize=2
    ),
    "depth_to_space": moves(
        "DEPTH_TO_SPACE", (1, 6, 9, 2), of=(1, 2, 3, 18), options="DepthToSpace", blockSize=3
    ),
    "div": pair("DIV", span=20, make=positive, options="Div"),
    **{
        kind.lower(): pair(kind, (7,), dtype="bool")
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    },
}

QUANTIZED = {
    "float_edges": float_edges,
    "dense_flattens": dense((1, 2, 3, 7), (3, 9), fusedActivationFunction=m.RELU),
    "dense_keeps_dims": dense((2, 3, 14), (2, 3, 9), keepNumDims=True),
    "dense_without_bias": dense((1, 14), (1, 9), bias=False),
    "conv_batch": batched_conv,
    "conv_stride_5": on_image(m.conv, 6, (5, 5), (5, 4), VALID),
    "conv_dilation_3": on_image(m.conv, 6, dilation=3),
    "depthwise_multiplier_3": on_image(m.depthwise, multiplier=3, shape=SMALL),
    "max_pool_stride_4": on_image(m.pool, "MAX", (4, 4), (4, 4)),
    "average_pool_stride_5": on_image(m.pool, "AVERAGE", (5, 5), (5, 5)),
    "transposed_conv_stride_1": transposed_conv((3, 3), (1, 1), SAME, (5, 6)),
    "transposed_conv_stride_3": transposed_conv((4, 2), (3, 3), SAME, (15, 18), clamp=m.RELU),
    "transposed_conv_odd": transposed_conv((3, 3), (2, 2), SAME, (9, 11)),
    "transposed_conv_row": transposed_conv((1, 4), (1, 2), VALID, (1, 14), of=(1, 1, 6, 7)),
    "softmax_beta": lambda b: m.bounded(b, image(b, SMALL), "SOFTMAX", "Softmax", beta=0.4),
}

SIGNED = {
    "dense_per_channel": dense((2, 14), (2, 9), per_channel=True),
    "conv_groups": grouped_conv,
    "conv_int4": with_int4_weights(on_image(m.conv, 5, shape=SMALL)),
    "dense_int4": with_int4_weights(dense((2, 14), (2, 9), per_channel=True)),
    "prelu": prelu,
    "log": function("LOG", 6, positive),
    "rsqrt": function("RSQRT", 5, positive),
    "matmul": matmul((2, 3, 5), (2, 5, 4), (2, 3, 4)),
    "matmul_adjoint": matmul((2, 5, 3), (1, 4, 5), (2, 3, 4), adjX=True, adjY=True),
}

INT8 = {
    "elu": function("ELU"),
    "squared_difference": pair("SQUARED_DIFFERENCE", (1, 1, 1, 7), span=200),
    "matmul_constant": matmul((2, 3, 5), (5, 4), (2, 3, 4), constant=True),
    "dense_of_two_activations": dense_of_two_activations,
    "depthwise_int4": with_int4_weights(on_image(m.depthwise, shape=SMALL)),
    "log_softmax": with_output("LOG_SOFTMAX", "int8", 1 / 16, 127),
    "l2_normalization": with_output("L2_NORMALIZATION", "int8", 1 / 128, options="L2Norm"),
    "lstm": lstm(),
    "lstm_time_major": lstm((3, 2, 6), timeMajor=True, cellClip=0.7),
    "lstm_coupled_projected": lstm((2, 3, 6), coupled=True, projected=3),
}

INT16 = {"wide_bias": wide_bias, "to_int32": with_output("QUANTIZE", "int32", 1e-4)}

FLOAT = {
    **{
        kind.lower(): function(kind)
        for kind in [
            "SIN",
            "COS",
            "NEG",
            "SIGN",
            "FLOOR",
            "CEIL",
            "ROUND",
            "SQUARE",
            "HARD_SWISH",
            "ELU",
            "LOG_SOFTMAX",
        ]
    },
    "sqrt": function("SQRT", make=positive),
    "pow": pair("POW", (7,), make=positive),
    "floor_div": pair("FLOOR_DIV", (7,), make=nonzero),
    "reduce_prod": reduces("REDUCE_PROD", [1]),
    "softmax_beta": function("SOFTMAX", options="Softmax", beta=0.4),
    "conv_float16": float_conv,
    "l2_pool": l2_pool,
    "lstm": lstm(peepholes=True, projected=3, projClip=0.2),
    "lstm_coupled": lstm((3, 2, 6), coupled=True, timeMajor=True),
}

INT32 = {
    "add": pair("ADD", options="Add"),
    "sub": pair("SUB", (7,), options="Sub"),
    "mul": pair("MUL", (6, 1), options="Mul"),
    "transpose": moves("TRANSPOSE", (1, 6, 5, 7), [0, 2, 1, 3]),
    "floor_div": pair("FLOOR_DIV", (7,), make=nonzero),
    "floor_mod": pair("FLOOR_MOD", (7,), make=nonzero),
    "xor": pair("BITWISE_XOR"),
    "made_from_constants": made_from_constants,
    "one_hot": one_hot,
    "embedding": embedding,
    "and": pair("LOGICAL_AND", dtype="bool", make=truths),
    "or": pair("LOGICAL_OR", dtype="bool", make=truths),
    "not": with_output("LOGICAL_NOT", "bool", make=truths),
    "any": of_truths("REDUCE_ANY"),
    "all": of_truths("REDUCE_ALL"),
}

KINDS = {
    "int8": m.KINDS["int8"] | EVERY_TYPE | NOT_16_BITS | QUANTIZED | SIGNED | INT8,
    "uint8": m.KINDS["uint8"] | EVERY_TYPE | NOT_16_BITS | QUANTIZED,
    "int16": m.KINDS["int16"] | EVERY_TYPE | QUANTIZED | SIGNED | INT16,
    "float32": EVERY_TYPE | NOT_16_BITS | FLOAT,
    "int32": INT32,
}
CASES = {f"{kind}-{dtype}": case for dtype, kinds in KINDS.items() for kind, case in kinds.items()}


def combine(names):
    """One model of these cases side by side. A tensor's name starts with its case's and a slash."""
    b, outputs = Builder(), []
    for name in names:
        b.rng, b.dtype = np.random.default_rng(zlib.crc32(name.encode())), np.dtype(name.split("-")[1])
        first, results = len(b.graph.tensors), CASES[name](b)
        outputs += results if isinstance(results, list) else [results]
        for tensor in b.graph.tensors[first:]:
            tensor.name = f"{name}/{tensor.name}"
    for code in b.model.operatorCodes:
        code.version = 2 if code.builtinCode == schema.BuiltinOperator.BROADCAST_TO else 1  # It has no first.
    return b.finish(*outputs)


def names_of(dtype):
    return [name for name in CASES if name.endswith(f"-{dtype}")]


def case_of(tensor_name):
    return tensor_name.partition("/")[0]
