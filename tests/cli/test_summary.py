"""The pass summary and the report, which scripts read."""

import json
import re

import numpy as np

from support import npuc
from support.commands import compile_report, norm_layer, npu_subgraphs
from support.onnx_models import Model


def test_the_summary_has_the_lines_of_vitis_ais(integer, tmp_path):
    # Two 3x3 convolutions on 12x12, and 2 units for each element that a Q or DQ converts.
    convs = 144 * 24 * (8 * 9 + 1) + 144 * 8 * (24 * 9 + 1)
    converted = 144 * (8 + 24 + 24 + 8) + 2 * 24 * 8 * 9 + 24 + 8
    ops = 2 * (convs + 2 * converted)
    printed = npuc(
        "compile", integer[0], "--target", "imx93", "--cache-dir", tmp_path, "--cache-key", "k"
    ).stdout
    assert printed == (tmp_path / "k" / "final-npu-pass-summary.txt").read_text()
    lines = printed.splitlines()
    assert re.fullmatch("npuc commit: [0-9a-f]{40}", lines.pop(2))
    assert re.fullmatch("Model signature: [0-9a-f]{32}", lines.pop(3))
    assert lines.pop(1).startswith("OS: Linux")
    assert lines[: lines.index("")] == [
        "--------- Final Summary of NPU Pass ----------",
        f"Model: {integer[0]}",
        "Device: imx93",
        "Model data type: int8 quantized",
        "Device data type: int8",
        "Number of operators in the model: 10",
        f"GOPs of the model: {ops / 1e9:g}",
        "Number of operators supported by NPU: 10 (100.000%)",
        "GOPs supported by NPU: 0.001 (100.000%)",
        "Number of subgraphs supported by NPU: 1",
        "Number of operators offloaded by NPU: 10 (100.000%)",
        "GOPs offloaded by NPU: 0.001 (100.000%)",
        "Number of subgraphs offloaded by NPU: 1",
        "Number of subgraphs with compilation errors (fall back to CPU): 0",
        "Number of subgraphs below 0% GOPs threshold (fall back to CPU): 0",
        "Number of subgraphs above max number of subgraphs allowed(0): 0 (fall back to CPU)",
        "Stats for offloaded subgraphs",
        "Subgraph npu_par_0 stats:",
        "    Type: npu",
        "    Operators: 10 (100.000%)",
        f"    GOPs : 0.001 (100.000%)  OPs: {ops:,}",
    ]
    assert "not from silicon" in printed and "Time per pass" in printed


def test_the_report_has_its_stable_keys(split, tmp_path):
    report = compile_report(split[0], "--cache-dir", tmp_path, "--cache-key", "k")
    assert report == json.loads((tmp_path / "k" / "report.json").read_text())
    assert (report["format"], report["target"], report["check"]["violations"]) == (1, "imx93", 0)
    assert (report["cache"]["key"], report["cache"]["path"]) == ("k", str(tmp_path / "k"))
    assert {"name", "device", "operators", "ops", "reason"} <= report["subgraphs"][0].keys()
    assert {"name", "op", "device", "subgraph", "reason"} <= report["nodes"][0].keys()
    assert all(report["memory"][key] > 0 for key in ("sram_bytes", "dram_bytes", "flash_bytes"))
    cycles = sum(subgraph["npu_cycles"] for subgraph in npu_subgraphs(report))
    assert (report["estimate"]["npu_cycles"], report["estimate"]["latency_ms"]) == (cycles, cycles / 1e6)


def test_the_default_target_is_announced(integer):
    result = npuc("compile", integer[0])
    assert "default, ethos-u65-256" in result.stderr and "Device: ethos-u65-256" in result.stdout


def test_names_stay_text(tmp_path):
    name = 'a"\\%s%n\n\x1b[31m../é@'
    model = Model()
    path = model.save(tmp_path / "m.onnx", norm_layer(model, model.qdq(model.input([1, 2, 4, 4])), name))
    path.write_bytes(path.read_bytes().replace("é@".encode(), "é".encode() + b"\xff"))
    assert name.replace("@", "\ufffd") in [node["name"] for node in compile_report(path)["nodes"]]
    result = npuc("compile", path, "--target", "imx93")
    assert 'a"\\%s%n\\x0a\\x1b[31m../é' in result.stdout and "\x1b" not in result.stdout + result.stderr

    np.save(tmp_path / "x.npy", model.feeds["input0"])
    npuc(
        "run", path, "--input", tmp_path / "x.npy", "--output", tmp_path / "out", "--dump", tmp_path / "dump"
    )
    assert all(re.fullmatch(r"[\w.-]+\.npy", file.name) for file in (tmp_path / "dump" / "0").iterdir())


def test_a_layer_is_not_named_after_the_output_that_it_reads(tmp_path):
    model = Model()
    x = model.qdq(model.input([1, 4, 6, 6]))
    path = model.save(tmp_path / "m.onnx", x, model.qdq(model.node("GlobalAveragePool", x, name="mean")))
    groups = compile_report(path)["schedule"]["groups"]
    assert {layer["name"] for group in groups for layer in group["layers"] if layer.get("name")} == {"mean"}
