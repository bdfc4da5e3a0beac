"""Runs generated models with integer inputs and outputs wholly on the simulated NPU, beside ONNX Runtime."""

import json

import numpy as np

from support import npuc
from support.onnx_models import Model, calibrate, random_array, run_onnxruntime
from support.vocabulary import unproved_signatures


class Layers(Model):
    """A model whose activations have one integer type unless a call says otherwise."""

    def __init__(self, dtype=np.int8, seed=0, result_dtype=None):
        super().__init__(seed=seed)
        self.dtype, self.result_dtype = dtype, result_dtype or dtype

    def source(self, shape, scale=None, zero_point=None, dtype=None):
        """A dequantized input of random integers. By default it spans about 8 units, off centre."""
        dtype = dtype or self.dtype
        limits = np.iinfo(dtype)
        steps = limits.max - limits.min
        if scale is None:
            scale = self.rng.uniform(6, 10) / steps
        if zero_point is None:
            zero_point = limits.min + int(steps * self.rng.uniform(0.3, 0.7))
        return self.dequantize(self.input(shape, dtype), scale, zero_point)

    def fixed(self, shape, scale=0.01, zero_point=0, dtype=None):
        """A dequantized constant of random integers."""
        return self.dequantize(random_array(self.rng, shape, dtype or self.dtype), scale, zero_point)

    def sink(self, x, dtype=None):
        """Quantizes to the range of the samples, with a zero point even in 16 bits."""
        dtype = dtype or self.result_dtype
        return self.quantize(x, *calibrate(self.value(x), dtype), dtype)

    def value(self, x):
        """Runs only the nodes that x depends on, since a model may hold many unrelated layers."""
        part, needed = Model(), {x}
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                part.nodes.insert(0, node)
        part.initializers = [constant for constant in self.initializers if constant.name in needed]
        part.feeds = {name: sample for name, sample in self.feeds.items() if name in needed}
        return part.value(x)

    def rounded(self, x):
        return self.dequantize(self.sink(x))

    def like(self, x, dequantized):
        """Quantizes to the grid of a dequantized tensor."""
        return self.quantize(x, *self._grids[dequantized][0])


def run_offloaded(folder, model, outputs, target, *options):
    """The outputs from the simulator and the compiler's report.

    Fails if any node is left to the CPU, or if the stream has an operation that Vela's do not.
    """
    path = model.save(folder / "model.onnx", *outputs)
    arguments = [path, "--target", target, *options]
    report = json.loads(npuc("compile", *arguments, "--json", "-o", folder / "model.npuc").stdout)
    on_cpu = [(node["name"], node["reason"]) for node in report["nodes"] if node["device"] == "cpu"]
    assert not on_cpu
    assert [subgraph["device"] for subgraph in report["subgraphs"]] == ["npu"]
    unproved = unproved_signatures(folder / "model.npuc")
    assert not unproved, "\n".join(["no stream of Vela's in the proof has:", *unproved])

    inputs = []
    for name, sample in model.feeds.items():
        np.save(folder / f"{name}.npy", sample)
        inputs += ["--input", f"{name}={folder / name}.npy"]
    npuc("run", *arguments, *inputs, "--output", folder / "out")
    return [np.load(folder / "out" / f"output_0_{index}.npy") for index in range(len(outputs))], report


def offload_errors(folder, model, outputs, target, *options):
    """For each output, the simulator's integers less ONNX Runtime's."""
    results, _ = run_offloaded(folder, model, outputs, target, *options)
    expected = run_onnxruntime(folder / "model.onnx", model.feeds)
    assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in expected]
    return [x.astype(np.int64) - y for x, y in zip(results, expected, strict=True)]
