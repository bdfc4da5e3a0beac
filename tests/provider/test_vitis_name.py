"""Scripts that ask for "VitisAIExecutionProvider" run unchanged after npuc.register(vitisai=True)."""

import re

import numpy as np
import onnxruntime as ort
import pytest

import npuc
from support import corpus_files
from support.onnx_models import Model
from support.provider import (
    NAME,
    VITIS_AI,
    convolution,
    convolution_and_loop,
    in_python,
    open_session,
    owners,
    report,
    session_options,
)

pytestmark = in_python


@pytest.fixture
def case(tmp_path):
    return convolution(tmp_path / "model.onnx", {0: "batch"})


def run_script(case, folder, **options):
    npuc.register(vitisai=True)
    assert VITIS_AI in ort.get_available_providers()
    options = {"cacheDir": folder, "cacheKey": "k", "ai_analyzer_visualization": True, **options}
    session = ort.InferenceSession(case.path, session_options(), [VITIS_AI], [options])
    summary = (folder / "k" / "final-vaiml-pass-summary.txt").read_text()
    assert "Number of subgraphs offloaded by VAIML: 1" in summary
    assert (session.get_providers()[0], owners(session)) == (VITIS_AI, {NAME})
    case.check(session)


@pytest.mark.parametrize("config", corpus_files("../configs/*.json"))
def test_amds_own_configs(case, tmp_path, config):
    run_script(case, tmp_path, config_file=config, target="VAIML")


def test_without_a_config_the_device_is_stx_and_the_log_says_that_nothing_ran_on_it(case, tmp_path, capfd):
    run_script(case, tmp_path, target="X2", never_heard_of=1, xclbin="")
    assert report(tmp_path / "k")["target"] == "stx"
    log = capfd.readouterr().err
    assert "for the NPU of stx, which is only planned for: CPU code runs them" in log
    (ignored,) = re.findall("these provider options are ignored: (.*)", log)
    assert sorted(ignored.split(", ")) == ["ai_analyzer_visualization", "never_heard_of", "target"]


def test_the_report_file_is_written_after_a_hit_too(case, tmp_path, monkeypatch):
    run_script(case, tmp_path)
    monkeypatch.setenv("XLNX_ONNX_EP_REPORT_FILE", "vitisai_ep_report.json")
    run_script(case, tmp_path)
    assert '"deviceStat"' in (tmp_path / "k" / "vitisai_ep_report.json").read_text()


def test_the_run_time_counts(tmp_path, capfd, monkeypatch):
    """The layer's Conv with three DQs and a Q; the Q and DQ at its float ends; the Loop and its reader."""
    path = convolution_and_loop(tmp_path / "model.onnx").path
    open_session(path, provider=VITIS_AI)
    assert "[Vitis AI EP]" not in capfd.readouterr().err
    monkeypatch.setenv("DEBUG_LOG_LEVEL", "info")
    open_session(path, provider=VITIS_AI)
    assert (
        "[Vitis AI EP] No. of Operators :   CPU     2    NPU     5 VITIS_EP_CPU     2 \n"
        "[Vitis AI EP] No. of Subgraphs :   NPU     1 Actually running on NPU      0\n"
    ) in capfd.readouterr().err


@pytest.mark.parametrize(("domain", "prefix"), [("com.amd.quark", "Extended"), ("com.vai.quantize", "Vitis")])
def test_quarks_operators_need_no_library_of_quarks(domain, prefix):
    model = Model()
    x, grid = model.input([1, 64]), (0.001, np.int16(3))
    q = model.node(prefix + "QuantizeLinear", x, *grid, domain=domain)
    y = model.node("Neg", model.node(prefix + "DequantizeLinear", q, *grid, domain=domain))
    session = open_session(model.build_untyped(y).SerializeToString(), provider=VITIS_AI, device="cpu")
    step = np.float32(0.001)
    np.testing.assert_array_equal(session.run(None, model.feeds)[0], -np.rint(model.feeds[x] / step) * step)


def test_the_session_lists_its_options_under_amds_name(case):
    session = open_session(case.path, provider=VITIS_AI, cacheKey="k")
    listed = session.get_provider_options()
    assert set(listed) == set(session.get_providers())
    assert listed[VITIS_AI] == {"device": "imx93", "cacheKey": "k"}
