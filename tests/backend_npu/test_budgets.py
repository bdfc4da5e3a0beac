"""`--sram` is a promise, more of it is never slower, and no schedule changes a bit.

NPUC_SCHEDULE_SEEDS sets how many random networks are tried.
"""

import os

import numpy as np
import pytest
from backend_npu.topologies import Topology

from bench.vela import CONFIGURATIONS
from support import corpus_files
from support.commands import compile_report, run_once
from support.onnx_models import random_array
from support.schedules import Subject, layers_of
from support.vocabulary import unproved_signatures

pytestmark = pytest.mark.release_only

SEEDS = range(int(os.environ.get("NPUC_SCHEDULE_SEEDS", "24")))


# Each product also with the other one's kind of arena.
BOARDS = [(name, "") for name in CONFIGURATIONS] + [
    ("ethos-u65-256", '<npu config="ethos-u55-64" clock-mhz="500" arena="dram"/>'),
    ("ethos-u55-128", '<npu config="ethos-u65-512" clock-mhz="500" arena="sram"/>'),
]


def save_target(folder, base, changes):
    path = folder / "board.xml"
    path.write_text(f'<target format="1" name="board" extends="{base}">{changes}</target>')
    return path


def assert_explains_itself(report):
    assert sum(layer["cycles"] for layer in layers_of(report)) == report["estimate"]["npu_cycles"]
    assert sum(layer["operations"] for layer in layers_of(report)) == report["estimate"]["operations"]
    assert all(
        group["feature_map_bytes"] <= report["memory"]["sram_bytes"] for group in report["schedule"]["groups"]
    )


def assert_keeps_promises(subject, rng, limit_count, *options):
    safe = subject.compile(*options, "--safe-schedule")
    expected = subject.run()
    least = subject.compile(*options, "--optimize", "size")["memory"]["sram_bytes"]
    if least > 0:
        assert subject.stated_least(least - 1, *options) == subject.stated_least(16, *options) == least

    low, high = max(least, 1024), safe["memory"]["sram_bytes"] * 3 // 2 + 2048
    limits = [max(least, 16), *sorted(int(low * (high / low) ** share) for share in rng.random(limit_count))]
    cycles = []
    for limit in [*limits, 2**30]:
        report = subject.compile(*options, "--sram", limit)
        assert report["memory"]["sram_bytes"] <= limit
        assert report["nodes"] == safe["nodes"]
        assert_explains_itself(report)
        if report["estimate"]["npu_cycles"] not in cycles:
            assert unproved_signatures(subject.artifact) == []
            subject.assert_gives(expected)
        cycles.append(report["estimate"]["npu_cycles"])
    assert cycles == sorted(cycles, reverse=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_networks_keep_every_promise(tmp_path, seed):
    topology = Topology(seed)
    target = save_target(tmp_path, *BOARDS[seed % len(BOARDS)])
    subject = Subject(tmp_path, topology.model, topology.outputs, target)
    assert_keeps_promises(subject, topology.rng, 5)


@pytest.mark.parametrize("seed", SEEDS[::12])
def test_so_do_networks_that_the_cpu_cuts_up(tmp_path, seed):
    topology = Topology(seed)
    target = save_target(tmp_path, ["ethos-u55-128", "ethos-u65-256"][seed // 12 % 2], '<cpu name="host"/>')
    subject = Subject(tmp_path, topology.model, topology.outputs, target)
    layers = [node.name for node in topology.model.nodes if not node.op_type.endswith("Linear")]
    assert_keeps_promises(subject, topology.rng, 2, "--on-cpu", layers[len(layers) // 2])


@pytest.mark.parametrize("path", corpus_files("tflite/*.tflite"))
def test_real_networks_give_the_same_bits_in_the_least_sram_and_with_fast_memory(tmp_path, path):
    artifact, rng = tmp_path / "model.npuc", np.random.default_rng(0)
    report = compile_report(path, "--safe-schedule", "-o", artifact, target="ethos-u55-128")
    samples = [random_array(rng, port["shape"], port["type"]) for port in report["inputs"]]
    expected = run_once(tmp_path, artifact, samples)
    for target, *options in (["ethos-u55-128", "--optimize", "size"], ["ethos-u65-256", "--sram", "64K"]):
        compile_report(path, *options, "-o", artifact, target=target)
        for result, wanted in zip(run_once(tmp_path, artifact, samples), expected, strict=True):
            np.testing.assert_array_equal(result, wanted)
