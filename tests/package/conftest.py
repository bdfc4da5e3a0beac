from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from support import BUILD, run_program
from support.onnx_models import Model, run_onnxruntime


class Classifier(NamedTuple):
    model: Path
    sample: Path
    answer: str  # what examples/c-api/classify.c should print


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run_program("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def classifier(tmp_path):
    """A Gemm for the NPU, and then a float node, which needs the code generator."""
    model = Model()
    scores = model.node("Softmax", model.qdq(model.gemm(model.qdq(model.input([1, 40], name="x")), 10)))
    path = model.save(tmp_path / "m.onnx", scores)
    model.feeds["x"].tofile(tmp_path / "x.bin")
    return Classifier(path, tmp_path / "x.bin", f"class {np.argmax(run_onnxruntime(path, model.feeds)[0])}\n")
