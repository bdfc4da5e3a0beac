"""ResNets with random weights, and configs in Vitis AI's grammar."""

import numpy as np
import onnx
from onnx import helper

from support.commands import write_json
from support.onnx_models import Model


def vitis_config(path, **settings):
    passes = [
        {"name": "init", "plugin": "vaip-pass_init"},
        {"name": "vaiml_partition", "plugin": "vaip-pass_vaiml_partition", "vaiml_config": settings},
    ]
    targets = [{"name": "VAIML", "pass": ["init", "vaiml_partition"]}]
    return write_json(path, {"passes": passes, "target": "VAIML", "targets": targets})


class ResNet(Model):
    """`form` is "float" as PyTorch exports it, "batch-norm" as MXNet does, or "vint8" as Quark leaves it."""

    SCALE = 2.0**-4

    def __init__(self, form, size=224):
        super().__init__(opset=17)
        self.form = form
        self.size = size

    def store(self, x):
        return self.quantize(x, self.SCALE) if self.form == "vint8" else x

    def load(self, x):
        """Quark gives each reader a DequantizeLinear of its own."""
        return self.dequantize(x) if self.form == "vint8" else x

    def parameter(self, *shape):
        values = self.rng.integers(-127, 128, shape, np.int8)
        return self.dequantize(values, 2.0**-10) if self.form == "vint8" else values * np.float32(2.0**-10)

    def layer(self, op, *inputs, parameters=(), **attributes):
        return self.store(self.node(op, *map(self.load, inputs), *parameters, **attributes))

    def convolve(self, x, inputs, outputs, kernel, stride=1, relu=True):
        parameters = [self.parameter(outputs, inputs, kernel, kernel), self.parameter(outputs)]
        x = self.layer("Conv", x, parameters=parameters, strides=[stride] * 2, pads=[kernel // 2] * 4)
        if self.form == "batch-norm":
            x = self.layer("BatchNormalization", x, parameters=[np.ones(outputs, np.float32)] * 4)
        return self.layer("Relu", x) if relu else x

    def block(self, x, inputs, width, stride, kind):
        """Version 1 of the bottleneck strides in its first convolution, and torchvision's in its second."""
        outputs = width if kind == "basic" else 4 * width
        if kind == "basic":
            y = self.convolve(self.convolve(x, inputs, width, 3, stride), width, width, 3, relu=False)
        else:
            first, second = (stride, 1) if kind == "v1" else (1, stride)
            y = self.convolve(self.convolve(x, inputs, width, 1, first), width, width, 3, second)
            y = self.convolve(y, width, outputs, 1, relu=False)
        if inputs != outputs:
            x = self.convolve(x, inputs, outputs, 1, stride, relu=False)
        return self.layer("Relu", self.layer("Add", y, x)), outputs

    def write(self, path, kind, depths, classes=(1000,)):
        x = self.convolve(self.store(self.input([1, 3, self.size, self.size], name="image")), 3, 64, 7, 2)
        x, channels = self.layer("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
        for stage, depth in enumerate(depths):
            for index in range(depth):
                x, channels = self.block(x, channels, 64 << stage, 2 if stage and not index else 1, kind)
        x = self.node("GlobalAveragePool", self.load(x))
        if self.form == "vint8":
            x = self.node("Mul", x, self.node("Constant", value_float=1029 / 1024))
        x = self.layer("Flatten", self.store(x))
        for index, count in enumerate(classes):
            x = self.layer("Relu", x) if index else x
            x = self.layer(
                "Gemm", x, parameters=[self.parameter(count, channels), self.parameter(count)], transB=1
            )
            channels = count
        proto = self.build_untyped(name := self.load(x))
        proto.graph.output[0].CopyFrom(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels])
        )
        onnx.save(proto, path)
        return path


def float_network(path):
    """Convolutions around an LRN, which no table has, then a classifier."""
    model = Model(opset=17)

    def random(*shape):
        return (model.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    x = model.input([1, 4, 10, 10], name="image")
    first = model.node(
        "Relu", model.node("Conv", x, random(8, 4, 3, 3), random(8), name="first", pads=[1] * 4)
    )
    y = model.node("LRN", first, name="lrn", size=3, alpha=0.5)
    z = model.node("Add", model.node("Conv", y, random(8, 8, 3, 3), name="second", pads=[1] * 4), first)
    z = model.node("Flatten", model.node("GlobalAveragePool", model.node("Sigmoid", z)))
    z = model.node("Gemm", z, random(5, 8), random(5), name="dense", transB=1)
    return model.save(path, z, y), model.feeds
