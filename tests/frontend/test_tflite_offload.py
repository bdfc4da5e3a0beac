"""npuc leaves no more of a .tflite on the CPU than Vela does, and what it offloads passes `verify`.

Many operators share one model, side by side. Vela runs only on those of which npuc leaves something.
"""

import collections

import pytest

from bench import npu_code, vela
from support import CORPUS, corpus_files, needs_corpus, npuc
from support.commands import compile_report
from support.tflite_builder import side_by_side, unpack_model
from support.tflite_operators import case_of, combine, names_of

pytestmark = pytest.mark.release_only


def left_by_vela(model, target):
    """Where Vela fails altogether, it offloads nothing."""
    try:
        compiled = unpack_model(vela.compile_model(model, target).read_bytes())
    except vela.VelaError:
        compiled = unpack_model(model)
    codes = [compiled.operatorCodes[operator.opcodeIndex] for operator in compiled.subgraphs[0].operators]
    return sum(code.customCode != b"ethos-u" for code in codes)


def assert_no_more_than_vela(path, target, model_of_case):
    left = collections.defaultdict(list)
    for node in compile_report(path, "--cpu", "host", target=target)["nodes"]:
        if node["device"] == "cpu":
            left[case_of(node["name"])].append(f"{node['op']}: {node['reason']}")
    worse = [
        f"{case}: {nodes}"
        for case, nodes in left.items()
        if len(nodes) > left_by_vela(model_of_case(case), target)
    ]
    assert not worse, "\n".join(worse)


@pytest.mark.parametrize(
    ("dtype", "target"),
    [
        ("int8", "ethos-u55-128"),
        ("uint8", "ethos-u65-256"),
        ("int16", "ethos-u55-256"),
        ("int32", "ethos-u55-128"),
    ],
)
def test_generated_operators(tmp_path, dtype, target):
    path = tmp_path / "m.tflite"
    path.write_bytes(combine(names_of(dtype)))
    npuc("verify", path, "--target", target)
    assert_no_more_than_vela(path, target, lambda case: combine([case]))


@needs_corpus
def test_corpus_operators(tmp_path):
    models = {path.stem: path.read_bytes() for path in sorted(CORPUS.glob("tflite-operators/*.tflite"))}
    path = tmp_path / "m.tflite"
    path.write_bytes(side_by_side(models))
    npuc("verify", path, "--target", "ethos-u65-256")
    assert_no_more_than_vela(path, "ethos-u65-256", models.get)


@pytest.mark.parametrize("twin", corpus_files("onnx-twins/*.onnx"))
def test_a_network_is_all_offloaded_and_its_twin_is_within_2_percent(tmp_path, twin):
    sources = CORPUS / "tflite" / f"{twin.stem}.tflite", twin
    original, other = (npu_code.by_npuc(source, "ethos-u55-128", tmp_path) for source in sources)
    assert (original.cpu_nodes, other.cpu_nodes) == (0, 0)
    assert (other.cycles, other.sram_bytes) == pytest.approx((original.cycles, original.sram_bytes), rel=0.02)
