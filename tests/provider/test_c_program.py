"""The plugin in a C program. These tests also run under the sanitizers, which Python's cannot."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import support
from support.onnx_models import run_onnxruntime
from support.provider import NAME, PLUGIN, VITIS_AI, convolution, convolution_and_loop, feed, report

(LIBRARY,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")


def program(model, *arguments, name=NAME, form="path", status=0):
    return support.tool("provider_session", LIBRARY, PLUGIN, name, form, model, *arguments, status=status)


def check(case, *options, batches=(1, 1, 1), model=None, **how):
    """Runs one thread for each batch size."""
    feeds = {case.path.with_name(f"{i}.npy"): feed((n, 4, 8, 8), i) for i, n in enumerate(batches)}
    for path, inputs in feeds.items():
        np.save(path, inputs["x"])
    log = program(model or case.path, "device=imx93", *options, "--", *feeds, **how).stderr
    assert "for the NPU of imx93, which is simulated" in log
    for path, inputs in feeds.items():
        expected = run_onnxruntime(case.proto, inputs)[0].ravel()
        np.testing.assert_allclose(np.fromfile(f"{path}.out", np.float32), expected, 0, 1.001 * case.step)
    return log


def test_the_plugin_exports_only_its_entry_points():
    symbols = support.run_program("nm", "--dynamic", "--defined-only", "--format=just-symbols", PLUGIN).stdout
    ours = {name for name in symbols.split() if not name.startswith("_")}
    assert ours == {"CreateEpFactories", "ReleaseEpFactory", "npuc_provider_lend_model"}


@pytest.mark.parametrize("name", [NAME, VITIS_AI])
def test_a_miss_and_then_a_hit(tmp_path, name):
    case = convolution(tmp_path / "model.onnx")
    for status in ("miss", "hit"):
        check(case, f"cacheDir={tmp_path}", "cache_key=k", "session.disable_cpu_ep_fallback=1", name=name)
        assert report(tmp_path / "k")["cache"]["status"] == status


@pytest.mark.parametrize("make", [convolution, convolution_and_loop])
def test_threads_compile_each_shape_once(tmp_path, make):
    log = check(make(tmp_path / "model.onnx", {0: "n"}), "log_level=info", batches=(1, 2, 1, 2, 2))
    assert log.count("npuc: info: cache ") == 2


def test_bytes_need_the_file_to_be_named(tmp_path):
    case = convolution(tmp_path / "model.onnx")
    assert "set the provider option 'model_file'" in program(case.path, "--", form="bytes", status=1).stderr
    check(case, f"model_file={case.path}", form="bytes")


@pytest.mark.parametrize("embedded", [1, 0])
def test_an_epcontext_model_is_written_and_loaded(tmp_path, embedded):
    case = convolution_and_loop(tmp_path / "model.onnx")
    check(case, "ep.context_enable=1", f"ep.context_embed_mode={embedded}")
    case.path.unlink()
    check(case, model=tmp_path / "model_ctx.onnx")


@pytest.mark.parametrize("location", ["../model.onnx", "absent.bin", "model.onnx"])
def test_an_epcontext_node_that_names_a_wrong_file(tmp_path, location):
    path = tmp_path / "ctx.onnx"
    support.npuc("export", convolution(tmp_path / "model.onnx").path, "--format", "epcontext", "-o", path)
    proto = onnx.load(path)
    attributes = {attribute.name: attribute for attribute in proto.graph.node[0].attribute}
    attributes["embed_mode"].i, attributes["ep_cache_context"].s = 0, location.encode()
    onnx.save(proto, path)
    assert "npuc: the EPContext node: " in program(path, "--", status=1).stderr


@pytest.mark.parametrize(
    "option", ["nonsense=1", "device=nonsense", "require_cache_hit=1", "min_offload=100"]
)
def test_a_refusal_is_an_error_status(tmp_path, option):
    assert "npuc: " in program(convolution(tmp_path / "model.onnx").path, option, "--", status=1).stderr
