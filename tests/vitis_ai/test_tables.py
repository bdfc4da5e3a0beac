"""The planning targets, their tables, and what they say of themselves."""

import numpy as np
import pytest

from support import npuc
from support.commands import compile_report, nodes_by_name, npu_subgraphs
from support.onnx_models import Model
from vitis_ai.networks import vitis_config

pytestmark = pytest.mark.release_only

PARTS = ["3858", "3558", "3804", "3504", "3358", "3304"]


def table(target):
    rows = npuc("targets", target).stdout.split("inferred\n")[1].splitlines()
    return {row[:24].strip(): (row[25:47].strip(), row[48:]) for row in rows}


def target_file(path, body, root='extends="ve2"'):
    path.write_text(f'<target name="mine" {root}>\n{body}\n</target>')
    return path


def test_every_part_is_listed_and_shares_the_table():
    listed = {line.split()[0]: line for line in npuc("targets").stdout.splitlines()}
    for name in ["ve2", "stx", *(f"ve2-xc2ve{part}" for part in PARTS)]:
        assert "no board binary" in listed[name]
        assert (table(name) == table("ve2")) == (name != "stx")
    assert table("ve2")["PRelu"] == ("bf16 fp16", "-")
    assert table("ve2")["Conv"] == ("-", "bf16 fp16 int8 int16")
    assert table("stx")["Relu"] == ("int8 int16", "bf16")


def test_the_printed_description_reads_back(tmp_path):
    text = npuc("targets", "stx", "--xml").stdout
    (tmp_path / "copy.xml").write_text(text)
    assert npuc("targets", tmp_path / "copy.xml", "--xml").stdout == text
    assert table(tmp_path / "copy.xml") == table("stx")


def test_a_file_adds_and_takes_out_operators(floats, tmp_path):
    body = '<operators types="bf16">LRN</operators> <unsupported types="bf16 fp16">Gemm</unsupported>'
    cache = ["--cache-key", "k"]
    compile_report(floats[0], *cache, target=target_file(tmp_path / "t.xml", ""))
    report = compile_report(floats[0], *cache, target=target_file(tmp_path / "t.xml", body))
    assert report["cache"]["reason"] == "target description changed"
    nodes = nodes_by_name(report)
    assert nodes["lrn"]["device"] == "npu" and nodes["dense"]["rule"] == "data-type"
    assert (
        nodes["dense"]["reason"] == "it computes in float32; mine runs Gemm only in: int8 int16; quantize it"
    )


@pytest.mark.parametrize(
    ("body", "root", "message"),
    [
        ('<operators types="int9">LRN</operators>', 'extends="ve2"', ":2: <operators>: unknown type 'int9'"),
        ("<operators>LRN</operators>", 'extends="ve2"', "needs types"),
        ('<operators types="int8" basis="guess">LRN</operators>', 'extends="ve2"', "unknown basis 'guess'"),
        ('<operators types="int8">Conv, LRN</operators>', 'extends="ve2"', "found 'Conv,'"),
        ("<unsupported>Rellu</unsupported>", 'extends="ve2"', "did you mean 'Relu'?"),
        ('<planning family="x"/>', "", "needs both <planning> and <operators>"),
        (
            '<operators types="int8">Conv</operators>',
            'extends="imx93"',
            "needs both <planning> and <operators>",
        ),
        ('<planning family="x"/>', 'extends="imx93"', "has both <npu> and <planning>"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, body, root, message):
    assert message in npuc("targets", target_file(tmp_path / "t.xml", body, root), status=1).stderr


def test_an_operator_without_a_row_splits_the_model(floats):
    report = compile_report(floats[0], target="ve2")
    assert [subgraph["operators"] for subgraph in npu_subgraphs(report)] == [2, 6]
    lrn = nodes_by_name(report)["lrn"]
    assert lrn["rule"] == "operator" and lrn["reason"].startswith("LRN is not in the operator table of ve2; ")


@pytest.mark.parametrize(
    ("target", "op", "dtype", "reason"),
    [
        ("ve2", "Selu", None, None),
        (
            "ve2",
            "Selu",
            np.int8,
            "it computes in int8; ve2 runs Selu only in: bf16 fp16; leave it unquantized",
        ),
        ("stx", "Softsign", np.uint8, None),
        (
            "stx",
            "Softsign",
            np.int16,
            "it computes in int16; stx runs Softsign only in: int8; quantize it to that type",
        ),
        ("stx", "Softsign", None, "it computes in float32; stx runs Softsign only in: int8; quantize it"),
        ("stx", "Exp", np.uint16, None),
    ],
)
def test_a_node_is_judged_in_the_type_that_it_computes_in(tmp_path, target, op, dtype, reason):
    model = Model()

    def convert(x):
        return model.qdq(x, dtype=dtype) if dtype else x

    path = model.save(tmp_path / "m.onnx", convert(model.node(op, convert(model.input([1, 8])), name="it")))
    assert nodes_by_name(compile_report(path, target=target))["it"]["reason"] == reason


def test_a_planning_target_says_that_it_writes_no_board_binary(split, tmp_path):
    result = npuc("compile", split[0], "--target", "ve2")
    assert "no board binary" in result.stdout and "no board binary" in result.stderr
    assert "cycles" not in result.stdout
    report = compile_report(split[0], target="ve2")
    assert report["planning_only"] and "no board binary" in report["planning"]["note"]
    assert report["estimate"]["npu_cycles"] == report["memory"]["command_bytes"] == 0
    refusal = npuc(
        "export", split[0], "--target", "ve2", "--format", "tflite", "-o", tmp_path / "m", status=1
    )
    assert "ve2 is a planning target: it writes no board binary, so" in refusal.stderr
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({}, "stx"),
        ({"device": "t50"}, "ve2-xc2ve3858"),
        ({"device": "ryzen-ai"}, "stx"),
        ({"device": "imx93"}, "imx93"),
    ],
)
def test_the_device_of_a_config(split, tmp_path, settings, target):
    report = compile_report(split[0], "--config", vitis_config(tmp_path / "c.json", **settings), target=None)
    assert report["target"] == target and report["ops"]["offloaded"] > 0
    assert (report["memory"]["command_bytes"] > 0) == (not report["planning_only"]) == (target == "imx93")


def test_a_device_without_a_table_names_the_nearest(split, tmp_path):
    result = npuc("compile", split[0], "--config", vitis_config(tmp_path / "c.json", device="phx"), status=1)
    assert "device: npuc has no operator table for AMD's 'phx'" in result.stderr and "'stx'" in result.stderr
