"""The JSON pipeline, in both grammars."""

import json

import pytest

from support import CORPUS, needs_corpus, npuc
from support.commands import compile_report, npu_subgraphs, partition_config, write_json

VITIS_AI = {
    "passes": [
        {"name": "init", "plugin": "vaip-pass_init"},
        {
            "name": "vaiml_partition",
            "plugin": "vaip-pass_vaiml_partition",
            "vaiml_config": {"device": "imx93", "dp_size": 2},
        },
        {"name": "vaiml_create_cache", "plugin": "vaip-pass_vaiml_create_cache"},
    ],
    "target": "VAIML",
    "targets": [{"name": "VAIML", "pass": ["init", "vaiml_partition", "vaiml_create_cache"]}],
}


def passes_of(model, folder, config):
    report = compile_report(model, "--config", write_json(folder / "c.json", config))
    return [step.split(":")[0] for step in report["identity"]["passes"].split()]


def standard_passes():
    return npuc("passes").stdout.split("init runs:")[1].split()


def test_a_flag_beats_the_config(split, tmp_path):
    config = partition_config(tmp_path / "c.json", device="ethos-u55-64", max_num_partitions=1)
    report = compile_report(split[0], "--config", config, target=None)
    assert (report["target"], len(npu_subgraphs(report))) == ("ethos-u55-64", 1)
    report = compile_report(split[0], "--config", config, "--max-num-partitions=0")
    assert (report["target"], len(npu_subgraphs(report))) == ("imx93", 3)


def test_vitis_ai_grammar_brings_its_labels_and_defaults(split, tmp_path):
    config = write_json(tmp_path / "c.json", VITIS_AI)
    result = npuc("compile", split[0], "--config", config, "--cache-dir", tmp_path, "--cache-key", "k")
    summary = (tmp_path / "k" / "final-vaiml-pass-summary.txt").read_text()
    assert "Number of subgraphs below 2% GOPs threshold (fall back to CPU): 0" in summary
    assert "allowed(7): 0" in summary and "supported by VAIML: 3" in summary and "vaiml_par_1" in summary
    assert "ignored: dp_size" in result.stderr and "warning" not in result.stderr


@needs_corpus
def test_amds_own_configs_are_read_without_a_warning(integer):
    configs = sorted((CORPUS.parent / "configs").glob("*.json"))
    if not configs:
        pytest.skip("there is no configs folder beside the corpus")
    for config in configs:
        result = npuc("compile", integer[0], "--config", config, "--target", "imx93")
        assert "offloaded by VAIML: 10 " in result.stdout and "warning" not in result.stderr


def test_passes_can_be_named_ordered_and_disabled(integer, tmp_path):
    standard = standard_passes()
    without = [name for name in standard if name != "fold-pads"] + ["partition"]
    assert passes_of(integer[0], tmp_path, {"passes": [{"name": "init"}]}) == [*standard, "partition"]
    assert (
        passes_of(integer[0], tmp_path, {"passes": ["init", {"name": "fold-pads", "disabled": True}]})
        == without
    )
    assert (
        passes_of(integer[0], tmp_path, {"passes": [{"name": "init", "config": {"fold_pads": False}}]})
        == without
    )
    chosen = {
        "passes": ["partition", "channels-last", "fold-pads", "fuse-grids"],
        "target": "b",
        "targets": [
            {"name": "a", "pass": []},
            {"name": "b", "pass": ["fuse-grids", "channels-last", "partition"]},
        ],
    }
    assert passes_of(integer[0], tmp_path, chosen) == ["fuse-grids", "channels-last", "partition"]


@pytest.mark.parametrize("passes", [[], ["fuse-grids"], ["init", {"name": "partition", "disabled": True}]])
def test_a_short_pipeline_offloads_less_and_is_still_right(integer, tmp_path, passes):
    config = write_json(tmp_path / "c.json", {"passes": passes})
    assert npu_subgraphs(compile_report(integer[0], "--config", config)) == []
    npuc("verify", integer[0], "--config", config, "--target", "imx93")


def test_dump_ir_writes_each_step_even_on_a_hit(integer, tmp_path):
    compile_report(integer[0])
    assert compile_report(integer[0], "--dump-ir", tmp_path / "ir")["cache"]["status"] == "hit"
    files = sorted((tmp_path / "ir").iterdir())
    assert [file.stem.split("-", 1)[1] for file in files] == ["import", *standard_passes()]
    assert "channels_last" not in files[0].read_text() and "channels_last" in files[-1].read_text()


def test_a_pass_runs_alone_on_printed_ir(integer, tmp_path):
    (tmp_path / "m.ir").write_text(npuc("passes", integer[0]).stdout)
    fused = npuc("passes", tmp_path / "m.ir", "--pass", "fuse-grids").stdout
    assert "= dequantize" in (tmp_path / "m.ir").read_text() and "= dequantize" not in fused
    assert fused == npuc("passes", integer[0], "--pass", "fuse-grids").stdout


@pytest.mark.parametrize(
    ("config", "line", "wrong", "right"),
    [
        (
            {"passes": [{"name": "partition", "config": {"treshold_gops_percent": 5}}]},
            6,
            "treshold_gops_percent",
            "threshold_gops_percent",
        ),
        ({"passes": [{"name": "partition", "confg": {}}]}, 5, "confg", "config"),
        ({"pases": []}, 2, "pases", "passes"),
    ],
)
def test_a_misspelt_key_gets_the_nearest(integer, tmp_path, config, line, wrong, right):
    path = write_json(tmp_path / "c.json", config)
    warning = f"npuc: warning: {path}:{line}: unknown key '{wrong}' is ignored; did you mean '{right}'?"
    assert warning in npuc("compile", integer[0], "--config", path).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them(integer, tmp_path, encoding):
    config = {"$note": "é😀", "passes": [{"name": "partition", "config": {"thresholdGopsPercent": "12.5"}}]}
    text = json.dumps(config, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "c.json").write_bytes(text.encode(encoding))
    report = compile_report(integer[0], "--config", tmp_path / "c.json")
    assert report["partition"]["threshold_gops_percent"] == 12.5


def partition(text):
    return f'{{"passes": [\n{{"name": "partition", "config": {{{text}}}}}]}}'


BAD_CONFIGS = {
    "c.json: is empty": "",
    "c.json:1:1: not valid JSON: expected a value, found '<'": "<xml/>",
    "c.json:2:1: not valid JSON: there is a trailing comma": '{"passes": ["init",\n]}',
    "JSON has no comments": '{// none\n"passes": []}',
    "the file may be cut short": '{"passes": [',
    "expected the end of the file": "{} {}",
    "nested more than 64": "[" * 5000,
    "c.json:1: expected an object, found a list": "[]",
    "passes: expected a list of passes, found an object": '{"passes": {}}',
    "c.json:2: passes: this key is repeated; it is also on line 1": '{"passes": [],\n"passes": []}',
    'needs a "name"': '{"passes": [{}]}',
    "did you mean 'partition'": '{"passes": [{"name": "partiton"}]}',
    "did you mean 'vaip-pass_init'": '{"passes": [{"name": "init", "plugin": "vaip-pass_int"}]}',
    "pass 'init' comes after the partition pass": '{"passes": ["partition", "init"]}',
    "unknown target 'b'": '{"passes": [], "target": "b", "targets": [{"name": "a", "pass": []}]}',
    "unknown pass 'init'": '{"passes": [], "targets": [{"name": "a", "pass": ["init"]}]}',
    "c.json:2: threshold_gops_percent: expected a number from 0 to 100, found 120": partition(
        '"threshold_gops_percent": 120'
    ),
    "max_num_partitions: expected a whole number": partition('"max_num_partitions": 1.5'),
    "device: expected a string, found 93": partition('"device": 93'),
    "c.json:2: device: unknown target 'imx39'": partition('"device": "imx39"'),
}


@pytest.mark.parametrize("message", BAD_CONFIGS)
def test_bad_config(integer, tmp_path, message):
    (tmp_path / "c.json").write_text(BAD_CONFIGS[message])
    result = npuc("compile", integer[0], "--config", tmp_path / "c.json", "-o", tmp_path / "m.npuc", status=1)
    assert message in result.stderr and result.stdout == ""
    assert [file.name for file in tmp_path.iterdir()] == ["c.json"]


@pytest.mark.parametrize(
    ("config", "warning"),
    [
        (
            {"passes": ["init"], "device": "imx93"},
            "'device' is ignored here; it belongs in the partition pass",
        ),
        ({"passes": ["init", {"name": "partition", "sram": 1}]}, "'sram' is ignored here"),
        ({"passes": ["partition"]}, "runs no graph pass"),
    ],
)
def test_a_config_that_cannot_do_what_it_means_is_told_so(integer, tmp_path, config, warning):
    assert warning in npuc("compile", integer[0], "--config", write_json(tmp_path / "c.json", config)).stderr
