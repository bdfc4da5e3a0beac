"""What either of PyTorch's exporters makes of everyday layers gives ONNX Runtime's results.

PyTorch itself is not the witness, because an export can be wrong: dynamo writes pixel_unshuffle as a
SpaceToDepth, which orders the channels differently.
"""

import numpy as np
import pytest

from bench import models, pytorch
from support import npuc
from support.commands import run_once, save_inputs, shape_flags
from support.importer import assert_outputs
from support.onnx_models import run_onnxruntime

pytestmark = pytest.mark.slow

MODULES = ["upsampler", "classifier", "recurrent", "encoder", "decoder", "sampler"]


@pytest.fixture(params=[f"{module}_{by}" for module in MODULES for by in ("torchscript", "dynamo")])
def export(request):
    """A model, and inputs whose batch is not the one that was traced."""
    folder, (module, exporter) = pytorch.small_modules(), request.param.split("_")
    assert (folder / f"{request.param}.onnx.data").exists() == (exporter == "dynamo")
    with np.load(folder / f"{module}.npz") as feed:
        return folder / f"{request.param}.onnx", dict(feed)


def test_float_outputs(export, tmp_path):
    model, feed = export
    outputs = run_once(tmp_path, model, feed.values(), "--target", "cpu", *shape_flags(feed))
    assert_outputs(outputs, run_onnxruntime(model, feed), rtol=1e-4, atol=1e-5)


def test_quantized_passes_verify(export, tmp_path):
    model, feed = export
    quantized, inputs = tmp_path / "quantized.onnx", save_inputs(tmp_path, list(feed.values()))
    models.quantize(model, quantized, iter([feed]), per_channel=True)
    for target in ("cpu", "imx93"):
        npuc("verify", quantized, "--target", target, *shape_flags(feed), "--input", *inputs)
