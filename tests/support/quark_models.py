"""One small CNN: in float, and in the shapes that AMD Quark's presets give it. It does not need Quark."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.onnx_models import Model, calibrate

SHAPE = (1, 3, 28, 28)


@dataclass(frozen=True)
class Style:
    activations: type | None = None  # None leaves the network in float
    conv_inputs: type | None = None  # if it differs from the other activations
    symmetric: bool = True
    power_of_two: bool = False  # Biases are then int8, and averages are followed by a factor.
    rounds_everywhere: bool = False  # also before an activation, and once for each reader
    hard_sigmoid: bool = False
    domain: str = ""


STYLES = {
    "VINT8": Style(np.int8, power_of_two=True, rounds_everywhere=True),
    "XINT8": Style(np.uint8, power_of_two=True, hard_sigmoid=True),
    "A8W8": Style(np.int8, domain="com.microsoft"),
    "A16W8": Style(np.int16, domain="com.microsoft"),
    "S16S16_MIXED_S8S8": Style(np.int16, np.int8, symmetric=False, domain="com.microsoft"),
    "BF16": Style(ml_dtypes.bfloat16),
}
FLOAT = Style()


class Network(Model):
    """Tensors stay unrounded until they are read. Rounding to bfloat16 is written as two Casts."""

    def __init__(self, style=FLOAT):
        super().__init__(opset=17)
        self.style = style
        self.is_integer = style.activations not in (None, ml_dtypes.bfloat16)
        self.domain = {"domain": style.domain}
        self.rounded = {}
        self.outputs = [self.read(y) for y in self._layers()]

    def _layers(self):
        x = self.activate("Relu", self.convolve(self.input(SHAPE), 16, 3))
        x = self.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        y = self.convolve(self.activate("Relu", self.convolve(x, 16, 3)), 16, 3)
        x = self.activate("Relu", self.apply("Add", x, y))
        leaky = self.activate("LeakyRelu", self.convolve(x, 8, 1), alpha=26 / 256)
        gate = self.convolve(x, 8, 3)
        swish = self.apply("Mul", gate, self.sigmoid(gate))
        blurred = self.average(
            "AveragePool", x, 63 / 64, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1
        )
        x = self.apply("Concat", leaky, swish, blurred, axis=1)
        x = self.average("AveragePool", x, 1.0, kernel_shape=[2, 2], strides=[2, 2])
        x = self.activate("Relu", self.convolve(x, 32, 3, group=32))
        mask = self.sigmoid(self.convolve(x, 4, 1))
        x = self.apply("Flatten", self.average("GlobalAveragePool", x, 1029 / 1024))
        return self.product("Gemm", x, [10, 32], transB=1), mask

    def grid(self, values, dtype, symmetric=True):
        scale, zero_point = calibrate(values, dtype, symmetric)
        return 2 ** np.ceil(np.log2(scale)) if self.style.power_of_two else scale, zero_point, dtype

    def round(self, x, dtype):
        if dtype is None:
            return x
        if not self.is_integer:
            return self.node(
                "Cast", self.node("Cast", x, to=onnx.TensorProto.BFLOAT16), to=onnx.TensorProto.FLOAT
            )
        return self.qdq(x, *self.grid(self.value(x), dtype, self.style.symmetric), **self.domain)

    def read(self, x, dtype=None):
        if x not in self.rounded or self.style.rounds_everywhere:
            self.rounded[x] = self.round(x, dtype or self.style.activations)
        return self.rounded[x]

    def parameter(self, values, grid=None):
        if not self.is_integer:
            return self.round(self.constant(values, np.float32), self.style.activations)
        scale, _, dtype = grid or self.grid(values, np.int8)
        return self.dequantize(np.round(values / scale).astype(dtype), scale, **self.domain)

    def apply(self, op, *inputs, **attributes):
        return self.node(op, *map(self.read, inputs), **attributes)

    def activate(self, op, x, **attributes):
        return self.node(op, self.read(x) if self.style.rounds_everywhere else x, **attributes)

    def product(self, op, x, shape, **attributes):
        x = self.read(x, self.style.conv_inputs)
        weights = self.parameter(self.rng.standard_normal(shape) * (2 / np.prod(shape[1:])) ** 0.5)
        has_wide_bias = self.is_integer and not self.style.power_of_two and self.style.conv_inputs is None
        grid = (self.scales[x] * self.scales[weights], 0, np.int32) if has_wide_bias else None
        return self.node(
            op, x, weights, self.parameter(self.rng.uniform(-0.3, 0.3, shape[0]), grid), **attributes
        )

    def convolve(self, x, channels, size, group=1):
        shape = [channels, self.value(x).shape[1] // group, size, size]
        return self.product("Conv", x, shape, group=group, kernel_shape=[size] * 2, pads=[size // 2] * 4)

    def scaled(self, x, factor):
        return self.node("Mul", x, self.node("Constant", value=numpy_helper.from_array(np.float32(factor))))

    def average(self, op, x, factor, **attributes):
        y = self.apply(op, x, **attributes)
        return self.scaled(y, factor) if self.style.power_of_two else y

    def sigmoid(self, x):
        if self.style.hard_sigmoid:
            return self.scaled(self.apply("HardSigmoid", x, alpha=1 / 6), 6 * 2731 / 16384)
        return self.apply("Sigmoid", x)


def as_quark_writes(model):
    """An equal ModelProto with Quark's Q and DQ for Casts, only ONNX's opset, and unsorted nodes."""
    model = onnx.load_from_string(model.SerializeToString())
    nodes, grid = [], ["one", "zero"]
    for node in reversed(model.graph.node):
        if node.op_type == "Cast":
            op = "Quantize" if node.attribute[0].i == onnx.TensorProto.BFLOAT16 else "Dequantize"
            inputs = [*node.input, *grid]
            node = helper.make_node(
                f"Extended{op}Linear", inputs, node.output, node.name, domain="com.amd.quark"
            )
        nodes.append(node)
    values = [np.float32(1), np.zeros((), ml_dtypes.bfloat16)]
    initializers = [*model.graph.initializer, *map(numpy_helper.from_array, values, grid)]
    graph = helper.make_graph(nodes, "quark", model.graph.input, model.graph.output, initializers)
    return helper.make_model(graph, opset_imports=model.opset_import[:1], ir_version=model.ir_version)
