"""The provider's options and environment variables, and the cache that it shares with the command line."""

import json
import platform
import re

import numpy as np
import pytest

import support
from support.onnx_models import Model
from support.provider import Case, cached_cpus, convolution, in_python, open_session, report

pytestmark = in_python


@pytest.fixture
def case(tmp_path):
    return convolution(tmp_path / "model.onnx")


@pytest.fixture
def entry(tmp_path):
    return {"cache_dir": tmp_path, "cache_key": "k"}


@pytest.mark.parametrize("symbols", [None, {0: "n"}], ids=["static", "symbolic"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"devise": "imx93"}, r"'devise': there is no such option\s+hint: did you mean 'device'"),
        ({"device": "imx39"}, "imx39"),
        ({"device": None, "target": "imx39"}, "imx39"),
        ({"target": "cpu"}, "'device' is imx93, but 'target' is cpu"),
        ({"config_file": "absent.json"}, "absent.json: cannot open"),
        ({"cache_key": "a/b"}, "'cache_key': expected the name of one folder"),
        ({"log_level": "loud"}, "'log_level': expected .* found 'loud'"),
        ({"min_offload": 101}, "'min_offload': expected a number from 0 to 100"),
        ({"require_cache_hit": "perhaps"}, "'require_cache_hit': expected"),
        ({"threads": 257}, "'threads': expected a number from 0 to 256"),
        ({"cpu": "avx2,z80"}, "'cpu': .*z80"),
    ],
)
def test_a_bad_option_raises_and_nothing_is_retried(tmp_path, capfd, options, message, symbols):
    with pytest.raises(Exception, match=message):
        open_session(convolution(tmp_path / "model.onnx", symbols).path, **options)
    assert "Falling back" not in capfd.readouterr().out


def test_min_offload_is_a_gate(case):
    case.check(open_session(case.path, min_offload=90))
    with pytest.raises(Exception, match="of the OPs are offloaded, but min-offload is 90%"):
        open_session(case.path, min_offload=90, on_cpu="Conv")


def test_a_failure_at_the_first_run_is_not_retried_on_the_cpu(tmp_path):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    session = open_session(case.path, require_cache_hit=True)
    session.enable_fallback()
    with pytest.raises(Exception, match="a cache hit is required"):
        session.run(None, case.feeds)


def test_a_shape_for_a_static_model_gets_a_warning(case, capfd):
    case.check(open_session(case.path, shape="x=2x4x8x8"))
    assert "provider option 'shape' is ignored" in capfd.readouterr().err


def test_target_can_name_the_device(case, entry, tmp_path):
    open_session(case.path, device=None, target="ethos-u55-128", **entry)
    assert report(tmp_path / "k")["target"] == "ethos-u55-128"


def test_target_chooses_among_the_targets_of_a_config(case, entry, tmp_path):
    passes = [{"name": "init"}, {"name": "fold-constants"}, {"name": "partition"}]
    targets = [{"name": "npu", "pass": ["init", "partition"]}, {"name": "plain", "pass": ["fold-constants"]}]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"passes": passes, "target": "npu", "targets": targets}))
    for target, has_other_passes in [(None, True), ("plain", False)]:
        case.check(open_session(case.path, config_file=config, target=target, **entry))
        assert ("channels-last" in report(tmp_path / "k")["time_ms"]) == has_other_passes
    with pytest.raises(Exception, match="target 'plane'"):
        open_session(case.path, config_file=config, target="plane")
    config.write_text(json.dumps({"passes": passes}))
    with pytest.raises(Exception, match="target 'plain' is no device"):
        open_session(case.path, config_file=config, target="plain")


@pytest.mark.parametrize(
    ("level", "variable", "shown"),
    [
        (None, None, {"warning", "note"}),
        ("info", "error", {"warning", "note", "info"}),
        ("warning", None, {"warning"}),
        ("error", "info", set()),
        (None, "info", {"warning", "note", "info"}),
    ],
)
def test_log_levels(case, capfd, monkeypatch, level, variable, shown):
    monkeypatch.setenv("DEBUG_LOG_LEVEL", variable or "")
    open_session(case.path, log_level=level, xclbin="firmware")
    assert {line.split(": ")[1] for line in capfd.readouterr().err.splitlines()} == shown


@pytest.mark.parametrize("as_bytes", [False, True])
@pytest.mark.parametrize("cpu", ["host", "baseline"])
def test_a_cache_of_the_command_line_is_hit_without_llvm(case, entry, tmp_path, monkeypatch, cpu, as_bytes):
    cpus = ["--cpu", "host"] if cpu == "host" else ["--cpu", "x86-64", "--cpu", "aarch64"]
    support.npuc(
        "compile", case.path, "--target", "imx93", *cpus, "--cache-dir", tmp_path, "--cache-key", "k"
    )
    monkeypatch.setenv("NPUC_CODEGEN", str(tmp_path / "absent"))
    case.check(open_session(case.path.read_bytes() if as_bytes else case.path, **entry))
    assert report(tmp_path / "k")["cache"]["status"] == "hit"
    with pytest.raises(Exception, match="absent"):
        open_session(case.path, no_cache=True)


def test_the_boards_variant_is_hit_on_any_machine_if_it_has_no_code(entry, tmp_path):
    model = Model()
    y = model.quantize(model.conv(model.dequantize(model.input([1, 4, 8, 8], np.int8), 0.02), 8, 1))
    case = Case(tmp_path / "model.onnx", model, [y], 1)
    support.npuc(
        "compile", case.path, "--target", "ethos-u55-128", "--cache-dir", tmp_path, "--cache-key", "k"
    )
    case.check(open_session(case.path, device="ethos-u55-128", require_cache_hit=1, **entry))


@pytest.mark.parametrize("required", [False, True])
def test_a_cache_with_only_the_boards_code_says_how_to_hit_it(case, entry, tmp_path, monkeypatch, required):
    board = "x86-64" if platform.machine() == "aarch64" else "aarch64-dotprod"
    command = ["compile", case.path, "--target", "imx93", "--cache-dir", tmp_path, "--cache-key", "k"]
    support.npuc(*command, "--cpu", board)

    def open_without_llvm():
        with monkeypatch.context() as patch:
            patch.setenv("NPUC_CODEGEN", str(tmp_path / "absent"))
            return open_session(case.path, require_cache_hit=required, **entry)

    with pytest.raises(Exception, match=f"only with code for {board}, which this machine cannot") as raised:
        open_without_llvm()
    support.npuc(*command, *re.search(r"again with (--cpu) ([\w-]+)", str(raised.value)).groups())
    case.check(open_without_llvm())


def test_a_cache_of_the_providers_also_holds_the_boards_variant(case, entry, tmp_path):
    open_session(case.path, device="ethos-u55-128", **entry)
    assert report(tmp_path / "k")["cache"]["reason"] == "no entry under this key yet"
    assert len(cached_cpus(tmp_path / "k")) == 2
    place = ["--cache-dir", tmp_path, "--cache-key", "k"]
    support.npuc("compile", case.path, "--target", "ethos-u55-128", *place, "--require-cache-hit")


def test_other_weights_under_one_key_are_a_miss(case, entry, tmp_path):
    open_session(case.path, **entry)
    other = convolution(case.path, seed=1)
    with pytest.raises(Exception, match=r"a cache hit is required, but .* is a miss: .*weights changed"):
        open_session(other.path, require_cache_hit="true", **entry)
    other.check(open_session(other.path, **entry))


def test_older_spellings_and_variables(case, tmp_path, monkeypatch):
    monkeypatch.setenv("XLNX_CACHE_DIR", str(tmp_path / "variable"))
    open_session(case.path, cacheDir=tmp_path / "option", cacheKey="k")
    assert (tmp_path / "option" / "k").is_dir() and not (tmp_path / "variable").exists()
    statuses = []
    for enabled in "110":
        monkeypatch.setenv("XLNX_ENABLE_CACHE", enabled)
        open_session(case.path, cacheKey="k")
        statuses.append(report(tmp_path / "variable" / "k")["cache"]["status"])
    assert statuses == ["miss", "hit", "miss"]
