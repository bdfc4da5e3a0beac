"""EPContext models, as ONNX Runtime writes them through the provider and as `npuc export` does."""

import onnx
import onnxruntime as ort
import pytest

import npuc
import support
from support import tflite_models
from support.importer import assert_outputs
from support.litert_witness import run_litert
from support.provider import (
    NAME,
    convolution,
    convolution_and_loop,
    feed,
    in_python,
    open_session,
    owners,
    session_options,
)


@pytest.fixture
def case(tmp_path):
    return convolution(tmp_path / "model.onnx")


def export(source, *options):
    path = source.with_name("exported.onnx")
    support.npuc("export", source, "--format", "epcontext", "-o", path, *options)
    return path


def bundle_of(proto):
    (node,) = proto.graph.node
    assert (node.domain, node.op_type) == ("com.microsoft", "EPContext")
    return next(attribute for attribute in node.attribute if attribute.name == "ep_cache_context")


def check_stands_alone(case, model, monkeypatch, entries=None):
    """Without the source, the cache and LLVM."""
    case.path.unlink(missing_ok=True)
    monkeypatch.setenv("NPUC_CODEGEN", "/absent")
    session = open_session(model, entries, device=None, no_cache=True)
    assert owners(session) == {NAME}
    case.check(session)


@pytest.mark.release_only
def test_a_tflite_model_runs_in_onnx_runtime_once_exported(tmp_path):
    source = tmp_path / "model.tflite"
    source.write_bytes(tflite_models.generate("conv_3x3_relu6-int8"))
    [x], expected = run_litert(source.read_bytes())
    session = open_session(export(source, "--target", "imx93"), device=None)
    assert_outputs(session.run(list(expected), {"tensor0": x}), list(expected.values()), atol=1)


def test_an_export_is_valid_onnx_with_the_sources_inputs_and_outputs(case):
    proto = onnx.load(export(case.path, "--target", "imx93"))
    onnx.checker.check_model(proto)
    assert (proto.graph.input, proto.graph.output) == (case.proto.graph.input, case.proto.graph.output)
    board = case.path.with_suffix(".npuc")
    support.npuc("compile", case.path, "--target", "imx93", "-o", board)
    assert board.read_bytes() in bundle_of(proto).s


@in_python
@pytest.mark.parametrize("as_bytes", [False, True])
def test_an_export_runs(case, monkeypatch, as_bytes):
    path = export(case.path, "--target", "imx93")
    check_stands_alone(case, path.read_bytes() if as_bytes else path, monkeypatch)


@in_python
def test_an_export_of_an_artifact_runs_only_on_its_cpu(case):
    artifact = case.path.with_suffix(".npuc")
    support.npuc("compile", case.path, "--cpu", "host", "-o", artifact)
    case.check(open_session(export(artifact), device=None))
    support.npuc("compile", case.path, "--cpu", "cortex-m55", "-o", artifact)
    with pytest.raises(Exception, match="cortex-m55"):
        open_session(export(artifact), device=None)


@in_python
@pytest.mark.parametrize("make", [convolution, convolution_and_loop])
@pytest.mark.parametrize("embedded", [1, 0])
def test_a_session_writes_one(tmp_path, monkeypatch, make, embedded):
    case = make(tmp_path / "model.onnx")
    (tmp_path / "written").mkdir()
    path = tmp_path / "written" / "ctx.onnx"
    entries = {"ep.context_enable": 1, "ep.context_file_path": path, "ep.context_embed_mode": embedded}
    case.check(open_session(case.path, entries))
    assert (bundle_of(onnx.load(path)).s == b"ctx_npuc.bin") == (not embedded)
    path = path.parent.rename(tmp_path / "moved") / path.name
    check_stands_alone(case, path, monkeypatch)
    check_stands_alone(case, path.read_bytes(), monkeypatch, {"ep.context_file_path": path})


@in_python
@pytest.mark.parametrize("as_bytes", [False, True])
def test_the_model_compiler_writes_one(case, tmp_path, monkeypatch, as_bytes):
    npuc.register()
    options = session_options()
    options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == NAME], {})
    model = case.path.read_bytes() if as_bytes else str(case.path)
    ort.ModelCompiler(options, model).compile_to_file(str(tmp_path / "ctx.onnx"))
    check_stands_alone(case, tmp_path / "ctx.onnx", monkeypatch)


@in_python
def test_one_of_a_symbolic_model_takes_only_the_shape_it_was_written_for(tmp_path):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    open_session(case.path, {"ep.context_enable": 1}, shape="2x4x8x8")
    session = open_session(tmp_path / "model_ctx.onnx")
    case.check(session, feed((2, 4, 8, 8)))
    with pytest.raises(Exception, match=r"input 'x' must be float32\[2,4,8,8\]"):
        session.run(None, feed((3, 4, 8, 8)))


@in_python
def test_a_key_is_refused_because_nothing_would_be_encrypted(case):
    with pytest.raises(Exception, match="cannot encrypt"):
        open_session(case.path, {"ep.context_enable": 1}, encryption_key="0" * 64)


@in_python
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"NPUCCTX2" + data[8:],
        lambda data: data[:16],
        lambda data: data[:-1],
        lambda data: data[:8] + b"\xff" * 8 + data[16:],
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
    ],
    ids=["empty", "version", "no artifact", "cut", "huge section", "one bit"],
)
def test_a_damaged_one_raises(case, damage):
    proto = onnx.load(export(case.path, "--cpu", "host"))
    bundle_of(proto).s = damage(bundle_of(proto).s)
    with pytest.raises(Exception, match=r"npuc: the EPContext node: .*damaged"):
        open_session(proto.SerializeToString())


@in_python
def test_one_with_a_renamed_input_raises(case):
    proto = onnx.load(export(case.path, "--cpu", "host"))
    proto.graph.input[0].name = proto.graph.node[0].input[0] = "renamed"
    with pytest.raises(Exception, match="has an input 'renamed', but the compiled model does not"):
        open_session(proto.SerializeToString())


@in_python
def test_min_offload_holds_when_one_is_loaded(case):
    case.check(open_session(export(case.path, "--target", "imx93"), min_offload=90))
    with pytest.raises(Exception, match=r"0\.000% of the OPs are offloaded, but min-offload is 90%"):
        open_session(export(case.path, "--target", "imx93", "--on-cpu", "Conv"), min_offload=90)


@in_python
def test_gates_hold_when_one_with_a_loop_is_loaded(tmp_path):
    case, path = convolution_and_loop(tmp_path / "model.onnx"), tmp_path / "ctx.onnx"
    open_session(case.path, {"ep.context_enable": 1, "ep.context_file_path": path})
    case.check(open_session(path, min_offload=50))
    with pytest.raises(Exception, match="min_offload cannot be met"):
        open_session(path, min_offload=100)
    with pytest.raises(Exception, match="disable_cpu_ep_fallback is set"):
        open_session(path, {"session.disable_cpu_ep_fallback": 1})
