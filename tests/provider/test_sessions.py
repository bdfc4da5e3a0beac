"""Sessions of stock ONNX Runtime: how a model is given, shapes, threads, and what the log says."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import npuc
import support
from support.onnx_models import Model
from support.provider import (
    NAME,
    VITIS_AI,
    Case,
    convolution,
    feed,
    in_python,
    layer,
    open_session,
    owners,
    report,
    session_options,
)

pytestmark = in_python


@pytest.fixture
def case(tmp_path):
    return convolution(tmp_path / "model.onnx")


def run_script(text, folder):
    environment = {**os.environ, "PYTHONPATH": str(support.ROOT / "apps" / "python")}
    return support.run_program(sys.executable, "-W", "error", "-c", text, cwd=folder, env=environment)


def test_the_documented_script_gives_the_bits_of_the_command_line(case, tmp_path):
    (tmp_path / "c.json").write_text('{"passes": [{"name": "init"}, {"name": "partition"}]}')
    np.save(tmp_path / "x.npy", case.feeds["x"])
    result = run_script(
        f"""
import onnxruntime as ort, npuc, numpy
npuc.register()
session = ort.InferenceSession("model.onnx", providers=["NpucExecutionProvider"],
    provider_options=[{{"device": "imx93", "config_file": "c.json",
                        "cache_dir": "cache", "cache_key": "model"}}])
numpy.save("y.npy", session.run(None, {{"x": numpy.load("x.npy")}})[0])
assert session.get_providers()[0] == "{NAME}" and "{NAME}" in ort.get_available_providers()
assert "{VITIS_AI}" not in ort.get_available_providers()
""",
        tmp_path,
    )
    assert "1 subgraph(s) for the NPU of imx93, which is simulated on this machine" in result.stderr
    assert report(tmp_path / "cache" / "model")["partition"]["offloaded"] == 1
    support.npuc("run", case.path, "--target", "imx93", "--input", "x.npy", "--output", "out", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.load(tmp_path / "out" / "output_0_0.npy"))
    case.compare([np.load(tmp_path / "y.npy")])


def test_the_conventional_module_needs_no_register(case, tmp_path):
    run_script(
        """
import onnxruntime as ort, onnxruntime_ep_npuc as ep, numpy
ort.register_execution_provider_library("any name", ep.get_library_path())
options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
devices = [device for device in ort.get_ep_devices() if device.ep_name in ep.get_ep_names()]
options.add_provider_for_devices(devices, {"cache_dir": "cache", "cache_key": "k"})
ort.InferenceSession("model.onnx", options).run(None, {"x": numpy.zeros((1, 4, 8, 8), "f")})
import npuc
npuc.register()
ort.InferenceSession(open("model.onnx", "rb").read(), options)
""",
        tmp_path,
    )
    assert report(tmp_path / "cache" / "k")["model"]["path"] == "<bytes>"


@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_model_from_a_path_or_from_bytes_is_all_the_providers(case, form):
    session = open_session(form(case.path), {"session.disable_cpu_ep_fallback": 1})
    assert owners(session) == {NAME}
    case.check(session)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_external_data(case, tmp_path, as_bytes):
    path = tmp_path / "split" / "model.onnx"
    path.parent.mkdir()
    onnx.save(onnx.load(case.path), path, save_as_external_data=True, location="w.bin", size_threshold=100)
    folder = {"session.model_external_initializers_file_folder_path": path.parent}
    case.check(open_session(path.read_bytes(), folder) if as_bytes else open_session(path))


def test_inputs_and_outputs_are_bound_by_name(tmp_path):
    model = Model()
    unread, b, a = (model.input([2, 3], name=name) for name in ("unread", "b", "a"))
    outputs = [model.node("Neg", a), model.node("Shape", unread), model.node("Sub", a, b), b]
    case = Case(tmp_path / "model.onnx", model, outputs, 0)
    case.check(open_session(case.path))


def test_weights_of_ir_version_3_that_onnx_runtime_merges_are_no_inputs(tmp_path):
    model = Model(opset=8)
    twins = [model.constant(2.0), model.constant(2.0)]
    y = model.node("Add", model.node("Mul", model.input([2]), twins[0]), twins[1])
    case = Case(tmp_path / "model.onnx", model, [y], 0)
    case.proto.ir_version = 3
    for name in twins:
        case.proto.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, []))
    case.check(open_session(case.proto.SerializeToString()))


def test_each_shape_is_compiled_at_its_first_run_even_if_the_file_has_changed(tmp_path, capfd):
    case = convolution(tmp_path / "model.onnx", {0: "n", 2: "h"})
    session = open_session(case.path, cache_dir=tmp_path, cache_key="k", log_level="info")
    assert not (tmp_path / "k").exists()
    case.path.write_bytes(b"")
    for shape in [(1, 4, 8, 8), (2, 4, 5, 8), (1, 4, 8, 8)]:
        case.check(session, feed(shape))
    assert capfd.readouterr().err.count("npuc: info: cache ") == 2


def test_an_empty_batch(tmp_path):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    session = open_session(case.path)
    assert session.run(None, feed((0, 4, 8, 8)))[0].shape == (0, 8, 8, 8)
    case.check(session)


def test_a_change_of_folder_does_not_move_the_cache(tmp_path, monkeypatch):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    monkeypatch.chdir(tmp_path)
    session = open_session("model.onnx", cache_dir="cache", cache_key="k")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    case.check(session)
    assert (tmp_path / "cache" / "k" / "report.json").exists()


def test_the_oldest_of_many_shapes_is_dropped_and_comes_back_from_the_cache(tmp_path, capfd):
    model = Model()
    y = model.quantize(model.node("Relu", model.dequantize(model.input([1, 4], np.int8, "x"), 0.5)), 0.25)
    case = Case(tmp_path / "model.onnx", model, [y], 0, {0: "n"})
    session = open_session(case.path, log_level="info")
    for rows in [*range(1, 17), 1, 17, 1, 2]:
        case.check(session, {"x": np.arange(-4, 4 * rows - 4, dtype=np.int8).reshape(rows, 4)})
    log = capfd.readouterr().err
    assert (log.count("cache miss"), log.count("cache hit")) == (17, 1)


@pytest.mark.parametrize("way", ["override", "option"])
def test_a_known_shape_is_compiled_with_the_session(tmp_path, way):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    options, chosen = session_options(), {"cache_dir": tmp_path, "cache_key": "k"}
    if way == "override":
        options.add_free_dimension_override_by_name("n", 3)
    else:
        chosen["shape"] = "x=3x4x8x8"
    npuc.register()
    session = ort.InferenceSession(case.path, options, providers=[(NAME, chosen), "CPUExecutionProvider"])
    assert report(tmp_path / "k")["inputs"][0]["shape"] == [3, 4, 8, 8]
    case.check(session, feed((3, 4, 8, 8)))


def test_concurrent_runs_of_several_sessions_and_shapes_equal_runs_in_turn(tmp_path):
    cases = [convolution(tmp_path / f"{seed}.onnx", {0: "n"}, seed) for seed in (0, 1)]
    with ThreadPoolExecutor(6) as pool:
        sessions = list(pool.map(lambda case: open_session(case.path), cases))
        jobs = [(index % 2, feed((1 + index // 2 % 2, 4, 8, 8), index)) for index in range(200)]
        results = list(pool.map(lambda job: sessions[job[0]].run(None, job[1]), jobs))
    for (which, feeds), outputs in zip(jobs, results, strict=True):
        np.testing.assert_array_equal(outputs[0], sessions[which].run(None, feeds)[0])
    del sessions[0]
    gc.collect()
    cases[1].check(sessions[0])


def test_session_options_can_be_used_again_with_other_provider_options(case, tmp_path):
    npuc.register()
    options = session_options()
    first = {"device": "imx93", "cache_dir": tmp_path, "cache_key": "first"}
    case.check(ort.InferenceSession(case.path, options, [NAME], [first]))
    case.check(
        ort.InferenceSession(case.path, options, [NAME], [{"cache_dir": tmp_path, "cache_key": "next"}])
    )
    assert [report(tmp_path / key)["target"] for key in ("first", "next")] == ["imx93", "ethos-u65-256"]
    assert NAME not in ort.InferenceSession(case.path, options).get_providers()


def test_set_providers_moves_a_session_to_the_provider(case):
    npuc.register()
    session = ort.InferenceSession(case.path.read_bytes(), session_options(), ["CPUExecutionProvider"])
    assert owners(session) == {"CPUExecutionProvider"}
    session.set_providers([NAME], [{"device": "imx93"}])
    assert owners(session) == {NAME}
    case.check(session)


def test_a_replaced_initializer_is_an_error_and_not_a_wrong_answer(tmp_path):
    model = Model()
    gain = model.constant([2.0, 3.0])
    case = Case(tmp_path / "model.onnx", model, [model.node("Mul", model.input([2], name="x"), gain)], 0)
    case.proto.graph.input.append(onnx.helper.make_tensor_value_info(gain, onnx.TensorProto.FLOAT, [2]))
    session = open_session(case.proto.SerializeToString())
    case.check(session)
    with pytest.raises(Exception, match=f"'{gain}' has an initializer, which is compiled in"):
        session.run(None, {**case.feeds, gain: np.ones(2, np.float32)})
    case.check(session)
    written = tmp_path / "ctx.onnx"
    open_session(case.proto.SerializeToString(), {"ep.context_enable": 1, "ep.context_file_path": written})
    case.check(open_session(written))


def test_a_layer_on_the_cpu_is_named_in_the_log(tmp_path, capfd):
    model = Model()
    y = model.qdq(model.node("Relu", layer(model)))
    open_session(Case(tmp_path / "model.onnx", model, [y], 0).path, on_cpu="Conv")
    assert "(Conv) runs on the CPU" in capfd.readouterr().err


def test_an_ort_file_is_refused_as_what_it_is(case, tmp_path):
    options = session_options()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    ort.InferenceSession(case.path, options, ["CPUExecutionProvider"])
    with pytest.raises(Exception, match=r"(?s)an \.ort file.*give the \.onnx file"):
        open_session(tmp_path / "model.ort")
