"""Compiles one generated model under many options, and runs each result on the simulator."""

import json
import re

import numpy as np

from support import npuc


class Subject:
    """A model on disk, with its samples. `artifact` is the result of the latest compile."""

    def __init__(self, folder, model, outputs, target):
        self.folder, self.output_count = folder, len(outputs)
        self.artifact = folder / "model.npuc"
        self.arguments = [model.save(folder / "model.onnx", *outputs), "--target", target, "--no-cache"]
        self.inputs = []
        for name, sample in model.feeds.items():
            np.save(folder / f"{name}.npy", sample)
            self.inputs += ["--input", f"{name}={folder / name}.npy"]

    def compile(self, *options):
        """The report. The static checker runs in every compile."""
        return json.loads(npuc("compile", *self.arguments, *options, "--json", "-o", self.artifact).stdout)

    def run(self):
        npuc("run", self.artifact, *self.inputs, "--output", self.folder / "out")
        return [np.load(self.folder / "out" / f"output_0_{index}.npy") for index in range(self.output_count)]

    def assert_gives(self, expected):
        for result, wanted in zip(self.run(), expected, strict=True):
            np.testing.assert_array_equal(result, wanted)

    def compile_exactly(self, *options):
        """The report, once the result has given the bits of the layer-by-layer schedule."""
        self.compile("--safe-schedule")
        expected = self.run()
        report = self.compile(*options)
        self.assert_gives(expected)
        return report

    def listing(self):
        """The lines that describe the commands of the NPU streams."""
        streams = re.findall(r"^NPU stream.*?STOP$", npuc("inspect", self.artifact).stdout, re.S | re.M)
        assert streams
        return "\n".join(streams)

    def stated_least(self, limit, *options):
        message = npuc("compile", *self.arguments, *options, "--sram", limit, status=3).stderr
        return int(re.search(r"needs at least (\d+) bytes", message)[1])


def layers_of(report):
    return [layer for group in report["schedule"]["groups"] for layer in group["layers"]]
