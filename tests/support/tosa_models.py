"""Writes small TOSA models. TOSA defines its arithmetic exactly, and can ask for a single rounding."""

import numpy as np
from tosa_tools import tosa_serializer as tosa

TYPES = {
    "int8": tosa.DType.INT8,
    "int16": tosa.DType.INT16,
    "int32": tosa.DType.INT32,
    "int48": tosa.DType.INT48,
}


class TosaBuilder:
    """A chain of operators from one input. Each method continues from the last result."""

    def __init__(self, shape, kind):
        self.serializer = tosa.TosaSerializer(targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
        self.last = self.serializer.addIntermediate(shape, TYPES[kind])
        self.serializer.addInputTensor(self.last)
        self.input_name, self.shape, self.kind = self.last.name, shape, kind

    def constant(self, values, kind):
        values = np.atleast_1d(values).astype("int64" if kind == "int48" else kind)
        return self.serializer.addConst(values.shape, TYPES[kind], values)

    def operator(self, op, constants, attribute, kind, shape=None):
        self.shape, self.kind = shape or self.shape, kind
        result = self.serializer.addIntermediate(self.shape, TYPES[kind])
        self.serializer.addOperator(
            op, [tensor.name for tensor in [self.last, *constants]], [result.name], attribute
        )
        self.last = result

    def convolve(self, weights, bias, zero_point, depthwise):
        """Stride 1, padded to keep the size. `weights` is [output][row][column][input]."""
        wide = "int48" if self.kind == "int16" else "int32"
        rows, columns = weights.shape[1] // 2, weights.shape[2] // 2
        attribute = tosa.TosaSerializerAttribute()
        describe = attribute.DepthwiseConv2dAttribute if depthwise else attribute.Conv2dAttribute
        describe([rows, rows, columns, columns], [1, 1], [1, 1], False, TYPES[wide])
        constants = [
            self.constant(weights.transpose(1, 2, 0, 3) if depthwise else weights, "int8"),
            self.constant(bias, wide),
            self.constant(zero_point, self.kind),
            self.constant(0, "int8"),
        ]
        op = tosa.Op.DEPTHWISE_CONV2D if depthwise else tosa.Op.CONV2D
        self.operator(op, constants, attribute, wide, (*self.shape[:3], len(weights)))

    def average(self, side, pad, zero_point):
        """Stride 1. Padding is not counted."""
        attribute = tosa.TosaSerializerAttribute()
        attribute.AvgPool2dAttribute([side, side], [1, 1], [pad] * 4, TYPES["int32"])
        zero_points = [self.constant(zero_point, self.kind) for _ in ("input", "output")]
        rows, columns = (size + 2 * pad - side + 1 for size in self.shape[1:3])
        self.operator(
            tosa.Op.AVG_POOL2D, zero_points, attribute, self.kind, (1, rows, columns, self.shape[3])
        )

    def rescale(self, multipliers, shifts, zero_point, kind, input_zero_point=0, input_is_unsigned=False):
        """With a single rounding. TOSA takes 16-bit multipliers for 48-bit values."""
        scale32, is_unsigned, kind = self.kind != "int48", kind == "uint8", kind.lstrip("u")
        attribute = tosa.TosaSerializerAttribute()
        attribute.RescaleAttribute(
            scale32, tosa.RoundingMode.SINGLE_ROUND, np.size(multipliers) > 1, input_is_unsigned, is_unsigned
        )
        constants = [
            self.constant(multipliers, "int32" if scale32 else "int16"),
            self.constant(shifts, "int8"),
            self.constant(input_zero_point, self.kind),
            self.constant(zero_point, kind),
        ]
        self.operator(tosa.Op.RESCALE, constants, attribute, kind)

    def table(self, entries):
        """256 bytes, or 513 points of a 16-bit function, whose result has seven bits of fraction."""
        attribute = tosa.TosaSerializerAttribute()
        attribute.TableAttribute()
        kind = "int32" if self.kind == "int16" else "int8"
        self.operator(tosa.Op.TABLE, [self.constant(entries, self.kind)], attribute, kind)

    def reverse(self, axis):
        attribute = tosa.TosaSerializerAttribute()
        attribute.ReverseAttribute(axis)
        self.operator(tosa.Op.REVERSE, [], attribute, self.kind)

    def finish(self):
        self.serializer.addOutputTensor(self.last)
        return bytes(self.serializer.serialize())
