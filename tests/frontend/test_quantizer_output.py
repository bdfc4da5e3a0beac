"""A small network as ONNX Runtime's quantizer writes it, in each of its forms."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from support.importer import assert_layers_match_onnxruntime
from support.onnx_models import Model, random_array


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.fixture
def network(tmp_path):
    """A residual block with a gate, a pyramid, and a head with attention."""
    model = Model()
    node = model.node

    def weights(*shape):
        return random_array(model.rng, shape) / np.float32(np.prod(shape[1:]) ** 0.5)

    def conv(x, *shape, **attributes):
        return node("Conv", x, weights(*shape), weights(shape[0]), **attributes)

    x = node("Relu", conv(model.input([1, 3, 12, 12]), 8, 3, 3, 3, pads=[1] * 4))
    y = node("LeakyRelu", conv(x, 8, 1, 3, 3, pads=[1] * 4, group=8))
    gate = node("Sigmoid", conv(node("GlobalAveragePool", y), 8, 8, 1, 1))
    x = node("Add", x, node("Mul", y, gate))
    pools = [node(op, x, kernel_shape=[3, 3], strides=[3, 3]) for op in ("MaxPool", "AveragePool")]
    x = node("Reshape", node("Concat", *pools, axis=1), [16, 16])
    x = node("LayerNormalization", node("Gemm", x, weights(12, 16), weights(12), transB=1), weights(12))
    scores = node("Softmax", node("MatMul", x, node("Transpose", x)))
    y = node("MatMul", node("Gelu", node("MatMul", scores, x)), weights(12, 5))
    return model.save(tmp_path / "float.onnx", y), model.feeds


@pytest.mark.parametrize(
    ("form", "activations", "weights", "options", "marker"),
    [
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, {}, "QLinearSoftmax"),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, {}, "QGemm"),
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, {}, "Conv"),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, {"AddQDQPairToWeight": True}, "Conv"),
        (QuantFormat.QDQ, QuantType.QUInt16, QuantType.QInt8, {"UseQDQContribOps": True}, "Conv"),
        (QuantFormat.QDQ, QuantType.QInt16, QuantType.QInt4, {"DedicatedQDQPair": True}, "Conv"),
    ],
)
def test_static(tmp_path, network, form, activations, weights, options, marker):
    source, feeds = network
    quantization.quantize_static(
        source,
        tmp_path / "quantized.onnx",
        Samples(feeds),
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=weights != QuantType.QUInt8,
        extra_options=options,
    )
    model = onnx.load(tmp_path / "quantized.onnx")
    assert {"QuantizeLinear", marker} <= {node.op_type for node in model.graph.node}
    assert_layers_match_onnxruntime(model, feeds)


def test_dynamic(tmp_path, network):
    source, feeds = network
    quantization.quantize_dynamic(source, tmp_path / "quantized.onnx", weight_type=QuantType.QUInt8)
    model = onnx.load(tmp_path / "quantized.onnx")
    assert {"ConvInteger", "MatMulInteger"} <= {node.op_type for node in model.graph.node}
    assert_layers_match_onnxruntime(model, feeds)
