"""Runs the provider's tests again on ONNX Runtime 1.24, which finds a plugin only by its device."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from support import ROOT, run_program


@pytest.mark.slow
def test_the_provider_on_onnx_runtime_1_24(tmp_path):
    run_program(sys.executable, "-m", "venv", tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    same = [f"{name}=={version(name)}" for name in ("onnx", "pytest")]
    run_program(python, "-m", "pip", "install", "--quiet", "onnxruntime==1.24.*", *same)
    options = ["-m", "not slow", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    run_program(python, "-m", "pytest", *options, Path(__file__).parent, cwd=ROOT)
