"""The README's example, and an installed npuc that has been moved."""

import re
import sys

import numpy as np
import pytest

from support import BUILD, NPUC, ROOT, run_program
from support.onnx_models import Model, run_onnxruntime


@pytest.mark.release_only
def test_the_digits_example(tmp_path):
    printed = run_program(
        sys.executable, ROOT / "examples/digits/run.py", "--npuc", NPUC, "--folder", tmp_path
    ).stdout
    ours, theirs = (float(figure) for figure in re.findall(r"Accuracy .*: ([\d.]+)%", printed))
    assert ours >= 97 and abs(ours - theirs) <= 0.5
    assert "Number of subgraphs offloaded by NPU: 2" in printed and "norm (LayerNormalization)" in printed


@pytest.fixture
def classifier(tmp_path):
    model = Model()
    path = model.save(tmp_path / "m.onnx", model.qdq(model.gemm(model.qdq(model.input([1, 40])), 10)))
    model.feeds["input0"].tofile(tmp_path / "x.bin")
    return [path, "imx93", tmp_path / "x.bin"], f"class {np.argmax(run_onnxruntime(path, model.feeds)[0])}\n"


def test_the_c_api(classifier):
    arguments, expected = classifier
    assert run_program(BUILD / "examples" / "classify", *arguments).stdout == expected
    assert (
        "did you mean 'imx93'"
        in run_program(BUILD / "examples" / "classify", arguments[0], "imx39", "x", status=1).stderr
    )


@pytest.mark.release_only
def test_a_moved_install(classifier, tmp_path):
    arguments, expected = classifier
    run_program("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    run_program(prefix / "bin" / "npuc", "verify", arguments[0], "--no-cache")
    (library,) = prefix.glob("lib*/**/libnpuc.so")
    flags = [f"-I{prefix / 'include'}", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lnpuc"]
    run_program("clang-19", ROOT / "examples/c-api/classify.c", *flags, "-o", tmp_path / "classify")
    assert run_program(tmp_path / "classify", *arguments).stdout == expected
    assert "LLVM" not in run_program("ldd", library, prefix / "bin" / "npuc").stdout
