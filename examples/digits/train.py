"""Trains a small network on scikit-learn's 8x8 digits, and quantizes it with ONNX Runtime.

The network is Conv, Relu, MaxPool, LayerNormalization and two dense layers. An Ethos-U has no
LayerNormalization, so that one operator falls back to the CPU. The pictures are from the UCI "Optical
Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

Array = NDArray[np.float32]
Labels = NDArray[np.int64]

FILTERS = 16
FEATURES = FILTERS * 4 * 4
NODES = [
    helper.make_node("Conv", ["image", "filters"], ["edges"], "conv", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    helper.make_node("Relu", ["edges"], ["strokes"], "conv_relu"),
    helper.make_node("MaxPool", ["strokes"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
    helper.make_node("Flatten", ["pooled"], ["flat"], "flatten"),
    helper.make_node("LayerNormalization", ["flat", "gain"], ["features"], "norm"),
    helper.make_node("Gemm", ["features", "weights0", "bias0"], ["hidden"], "dense"),
    helper.make_node("Relu", ["hidden"], ["active"], "dense_relu"),
    helper.make_node("Gemm", ["active", "weights1", "bias1"], ["scores"], "classify"),
]


def load_split() -> tuple[Array, Array, Labels, Labels]:
    """Training images, test images, and the labels of each. An image is [1, 1, 8, 8], from 0 to 1."""
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32).reshape(-1, 1, 1, 8, 8)
    train, test, train_labels, test_labels = train_test_split(images, digits.target, random_state=0)
    return train, test, train_labels, test_labels


def build(weights: dict[str, Array], output: str, width: int) -> onnx.ModelProto:
    """The network up to the named tensor."""
    count = next(index + 1 for index, node in enumerate(NODES) if output in node.output)
    graph = helper.make_graph(
        NODES[:count],
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, 8, 8])],
        [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [1, width])],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def predict(model: onnx.ModelProto, images: Array) -> Array:
    """Runs the model in ONNX Runtime, with every operator as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return np.concatenate([session.run(None, {"image": image})[0] for image in images])


def learn_filters(images: Array) -> Array:
    """The most typical 3x3 patterns, found by clustering."""
    corners = [(row, column) for row in range(6) for column in range(6)]
    patches = np.concatenate([images[:300, 0, 0, y : y + 3, x : x + 3] for y, x in corners]).reshape(-1, 9)
    patches = patches - patches.mean(axis=1, keepdims=True)
    centres: Array = KMeans(FILTERS, random_state=0).fit(patches).cluster_centers_
    return centres.reshape(FILTERS, 1, 3, 3)


def train(images: Array, labels: Labels) -> onnx.ModelProto:
    weights = {"filters": learn_filters(images), "gain": np.ones(FEATURES, np.float32)}
    features = predict(build(weights, "features", FEATURES), images)
    dense = MLPClassifier([48], random_state=0).fit(features, labels)
    for index in range(2):
        weights[f"weights{index}"] = dense.coefs_[index]
        weights[f"bias{index}"] = dense.intercepts_[index]
    return build(weights, "scores", 10)


class Calibration:
    def __init__(self, images: Array) -> None:
        self.feeds: Iterator[dict[str, Array]] = ({"image": image} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def quantize(model: onnx.ModelProto, images: Array, path: Path) -> None:
    # The quantizer advises a clean-up step that a graph this plain does not need.
    logging.disable(logging.WARNING)
    quantization.quantize_static(model, path, Calibration(images[:200]), per_channel=True)
    logging.disable(logging.NOTSET)
