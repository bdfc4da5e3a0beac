"""The models that the CPU back end is timed on, each with an input and a goal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import onnx

from bench import imagenet, models, places, transformers
from bench.feeds import Feed


@dataclass(frozen=True)
class Workload:
    name: str
    model: Callable[[], Path]
    speedup: float | None = 1
    """The least that the faster peer's time over npuc's should be; None if only a mean has a goal."""
    feed_maker: Callable[[], Feed] | None = None
    products: Literal["int8", "int16", "fp32"] = "int8"

    def feed(self) -> Feed:
        """By default, a picture for a float input, and seeded noise for an integer one."""
        if self.feed_maker is not None:
            return self.feed_maker()
        value = onnx.load(self.model()).graph.input[0]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if dtype == np.float32:
            return {value.name: imagenet.pictures()[0].tensor()}
        shape = [size.dim_value for size in value.type.tensor_type.shape.dim]
        limits = np.iinfo(dtype)
        return {value.name: np.random.default_rng(0).integers(limits.min, limits.max, shape).astype(dtype)}


def _twin(name: str, file: str, products: Literal["int8", "int16"] = "int8") -> Workload:
    model = partial(places.corpus, f"onnx-twins/mlperf_{file}.onnx")
    return Workload(f"MLPerf Tiny {name}", model, speedup=None, products=products)


TINY_SPEEDUP = 1.5
TINY = [
    _twin("anomaly detection", "ad01_int8"),
    _twin("keywords", "kws_dscnn_int8"),
    _twin("ResNet-8", "resnet8_int8"),
    _twin("ResNet-8 int16", "resnet8_int16x8", "int16"),
    _twin("wake words", "vww_int8"),
]
RESNET50 = Workload("ResNet-50 int8", models.resnet50, 1.05)
RESNET50_FLOAT = Workload("ResNet-50 fp32", models.resnet50_float, products="fp32")
MOBILENETV2 = Workload("MobileNetV2 int8", models.mobilenetv2_qdq, 1.3)
LARGE = [
    RESNET50,
    MOBILENETV2,
    Workload("ViT-B/16 int8", transformers.vit, feed_maker=transformers.vit_feed),
    Workload("MiniLM int8", transformers.minilm, feed_maker=transformers.minilm_feed),
    Workload("DETR int8", transformers.detr, feed_maker=transformers.detr_feed),
    RESNET50_FLOAT,
    Workload("MobileNetV2 fp32", models.mobilenetv2_float, products="fp32"),
]
