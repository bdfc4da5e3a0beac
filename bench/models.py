"""The two ImageNet networks that speed and accuracy are measured on, as paths to ONNX files.

ResNet-50 is built on first use and kept in ~/.cache/npuc/models. `python -m bench.models` prints its path.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnxruntime import quantization
from safetensors.numpy import load_file

from bench import imagenet, places, resnet

RESNET50_WEIGHTS = "timm/resnet50.a1_in1k"
CALIBRATION_STEP = 16  # Every 16th picture: 32 of them.


def mobilenetv2() -> Path:
    """The ONNX Model Zoo's MobileNetV2: QOperator, uint8 activations, per-channel int8 weights."""
    return places.corpus("onnx-quantized/mobilenetv2_12_int8.onnx")


def resnet50_float() -> Path:
    return _cached("resnet50_float.onnx", _write_float)


def resnet50() -> Path:
    """ResNet-50 from ONNX Runtime's quantizer: QDQ, uint8 activations, per-channel int8 weights.

    It is calibrated on 32 of the 500 pictures that it is tested on. Its accuracy there is therefore good for
    comparing two ways of running it, and not for comparing with published results.
    """
    return _cached("resnet50_u8s8.onnx", _write_quantized)


NETWORKS: dict[str, Callable[[], Path]] = {"MobileNetV2": mobilenetv2, "ResNet-50": resnet50}


def _cached(name: str, write: Callable[[Path], None]) -> Path:
    """Writes aside and renames, so that neither a killed nor a concurrent run leaves half a model."""
    path = places.model_cache() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            write(Path(folder) / name)
            os.replace(Path(folder) / name, path)
    return path


def resnet50_weights() -> resnet.Weights:
    return load_file(hf_hub_download(RESNET50_WEIGHTS, "model.safetensors"))


def _write_float(path: Path) -> None:
    onnx.save(resnet.build(resnet50_weights()), path)


class _CalibrationPictures:
    """Has the one method that the quantizer asks of a CalibrationDataReader."""

    def __init__(self) -> None:
        self.remaining = iter(imagenet.pictures()[::CALIBRATION_STEP])

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        picture = next(self.remaining, None)
        return None if picture is None else {resnet.INPUT: picture.tensor()}


def _write_quantized(path: Path) -> None:
    quantization.quantize_static(
        onnx.load(resnet50_float()),
        path,
        _CalibrationPictures(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


if __name__ == "__main__":
    print(resnet50())
