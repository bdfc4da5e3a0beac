"""`--sram` is a promise, more of it is never slower, and no schedule changes a bit.

NPUC_SCHEDULE_SEEDS sets how many random networks are tried.
"""

import os

import pytest
from backend_npu.topologies import Topology

from bench.vela import CONFIGURATIONS
from support.schedules import Subject, layers_of
from support.vocabulary import unproved_signatures

SEEDS = range(int(os.environ.get("NPUC_SCHEDULE_SEEDS", "24")))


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
    subject = Subject(tmp_path, topology.model, topology.outputs, CONFIGURATIONS[seed % len(CONFIGURATIONS)])
    assert_keeps_promises(subject, topology.rng, 5)


@pytest.mark.release_only
@pytest.mark.parametrize("seed", SEEDS[::12])
def test_so_do_networks_that_the_cpu_cuts_up(tmp_path, seed):
    topology = Topology(seed)
    target = tmp_path / "board.xml"
    base = ["ethos-u55-128", "ethos-u65-256"][seed // 12 % 2]
    target.write_text(f'<target format="1" name="board" extends="{base}"><cpu name="host"/></target>')
    subject = Subject(tmp_path, topology.model, topology.outputs, target)
    convolutions = [node.name for node in topology.model.nodes if node.op_type == "Conv"]
    assert_keeps_promises(subject, topology.rng, 2, "--on-cpu", convolutions[len(convolutions) // 2])
