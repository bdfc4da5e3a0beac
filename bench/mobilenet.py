"""Rebuilds the float MobileNetV2 from the ONNX Model Zoo's quantized one, with its weights dequantized."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bench import imagenet


class _Builder:
    def __init__(self, quantized: onnx.ModelProto) -> None:
        self.stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in quantized.graph.initializer}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.relu6_limits = [self.constant("zero", np.float32(0)), self.constant("six", np.float32(6))]

    def constant(self, name: str, values: NDArray[np.float32] | np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def operand(self, name: str, scale: str, zero_point: str, axis: int = -1) -> str:
        if name not in self.stored:
            return name
        steps = np.moveaxis(self.stored[name].astype(np.float32), axis, -1) - self.stored[zero_point]
        return self.constant(name, np.moveaxis(steps * self.stored[scale], -1, axis))

    def conv(self, node: onnx.NodeProto) -> None:
        """The quantizer left each Relu6 to the result's range, which then starts at 0."""
        x, x_scale, _, w, w_scale, w_zero_point, _, y_zero_point, bias = node.input
        operands = [
            x,
            self.operand(w, w_scale, w_zero_point, axis=0),
            self.constant(bias, self.stored[bias] * self.stored[x_scale] * self.stored[w_scale]),
        ]
        has_relu6 = self.stored[y_zero_point] == 0
        conv = helper.make_node("Conv", operands, [f"{node.name}.sum"] if has_relu6 else node.output)
        conv.attribute.extend(node.attribute)
        self.nodes.append(conv)
        if has_relu6:
            self.nodes.append(helper.make_node("Clip", [*conv.output, *self.relu6_limits], node.output))

    def add(self, node: onnx.NodeProto) -> None:
        if node.op_type == "QLinearConv":
            self.conv(node)
        elif node.op_type in ("QLinearAdd", "QLinearMatMul"):
            operands = [self.operand(*node.input[at : at + 3]) for at in (0, 3)]
            self.nodes.append(helper.make_node(node.op_type.removeprefix("QLinear"), operands, node.output))
        elif node.op_type == "QLinearGlobalAveragePool":
            self.nodes.append(helper.make_node("GlobalAveragePool", node.input[:1], node.output))
        elif node.op_type == "Reshape":
            self.nodes.append(helper.make_node("Flatten", node.input[:1], node.output))


def as_float(quantized: onnx.ModelProto) -> onnx.ModelProto:
    builder = _Builder(quantized)
    for node in quantized.graph.node:
        builder.add(node)
    graph = helper.make_graph(
        builder.nodes,
        "mobilenetv2",
        [helper.make_tensor_value_info(builder.nodes[0].input[0], onnx.TensorProto.FLOAT, imagenet.SHAPE)],
        [helper.make_tensor_value_info(builder.nodes[-1].output[0], onnx.TensorProto.FLOAT, [1, 1000])],
        builder.constants,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)
