"""`--sram` is a promise, more of it is never slower, and no schedule changes a bit."""

import json
import os
import re

import numpy as np
import pytest
from backend_npu.topologies import Topology

from bench.vela import CONFIGURATIONS
from support import npuc
from support.vocabulary import unproved_signatures

SEEDS = range(int(os.environ.get("NPUC_SCHEDULE_SEEDS", "18")))


class Subject:
    """A model on disk, with its samples."""

    def __init__(self, folder, model, outputs, target):
        self.folder, self.output_count = folder, len(outputs)
        self.artifact = folder / "model.npuc"
        self.arguments = [model.save(folder / "model.onnx", *outputs), "--target", target, "--no-cache"]
        self.inputs = []
        for name, sample in model.feeds.items():
            np.save(folder / f"{name}.npy", sample)
            self.inputs += ["--input", f"{name}={folder / name}.npy"]

    def compile(self, *options):
        """The static checker runs in every compile."""
        return json.loads(npuc("compile", *self.arguments, *options, "--json", "-o", self.artifact).stdout)

    def run(self):
        npuc("run", self.artifact, *self.inputs, "--output", self.folder / "out")
        return [np.load(self.folder / "out" / f"output_0_{index}.npy") for index in range(self.output_count)]

    def stated_least(self, limit):
        message = npuc("compile", *self.arguments, "--sram", limit, status=3).stderr
        return int(re.search(r"needs at least (\d+) bytes", message)[1])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_networks_keep_every_promise(tmp_path, seed):
    topology = Topology(seed)
    target = CONFIGURATIONS[seed % len(CONFIGURATIONS)]
    subject = Subject(tmp_path, topology.model, topology.outputs, target)
    safe = subject.compile("--safe-schedule")
    expected = subject.run()
    unproved_before = set(unproved_signatures(subject.artifact))
    least = subject.compile("--optimize", "size")["memory"]["sram_bytes"]
    if "u55" in target:
        assert subject.stated_least(least - 1) == subject.stated_least(16) == least

    low, high = max(least, 1024), safe["memory"]["sram_bytes"] * 3 // 2 + 2048
    limits = [max(least, 16), *sorted(int(low * (high / low) ** share) for share in topology.rng.random(5))]
    cycles = []
    for limit in limits:
        report = subject.compile("--sram", limit)
        assert report["memory"]["sram_bytes"] <= limit
        assert report["nodes"] == safe["nodes"]
        cycles.append(report["estimate"]["npu_cycles"])
        if cycles[-1] in cycles[:-1]:
            continue
        assert set(unproved_signatures(subject.artifact)) <= unproved_before
        for result, wanted in zip(subject.run(), expected, strict=True):
            np.testing.assert_array_equal(result, wanted, f"with --sram {limit}")
    cycles.append(subject.compile()["estimate"]["npu_cycles"])
    assert cycles == sorted(cycles, reverse=True)
