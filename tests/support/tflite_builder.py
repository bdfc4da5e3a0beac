"""Writes small quantized .tflite models with random scales, one operator at a time."""

import copy
import zlib

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.tflite_writer import Writer, pack_model


def unpack_model(contents):
    return schema.ModelT.InitFromPackedBuf(contents, 0)


class Builder(Writer):
    """Equal seeds give equal models."""

    def __init__(self, seed="", dtype="int8", model=None):
        super().__init__(model)
        self.rng = np.random.default_rng(zlib.crc32(seed.encode()))
        self.dtype = np.dtype(dtype)

    def activation(self, shape, span, dtype=None):
        """A tensor for real values in about (-span / 2, span / 2), with a random zero point if 8-bit."""
        dtype = np.dtype(dtype or self.dtype)
        zero_point = (
            0 if dtype.itemsize > 1 else int(self.rng.integers(-20, 20)) + (128 if dtype.kind == "u" else 0)
        )
        return self.tensor(shape, dtype, span / 256**dtype.itemsize, zero_point)

    def like(self, tensor, shape=None):
        return self.tensor(shape or tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point)


def side_by_side(models):
    """One model of all in a dictionary. A tensor's name starts with its model's key and a slash."""
    whole = Writer()
    outputs = []
    for name, contents in models.items():
        model = unpack_model(contents)
        graph, first = model.subgraphs[0], len(whole.graph.tensors)
        for index, tensor in enumerate(graph.tensors):
            tensor.name = f"{name}/{index}"
            tensor.buffer += len(whole.model.buffers)
        for operator in graph.operators:
            operator.opcodeIndex += len(whole.model.operatorCodes)
            operator.inputs = [index + first if index >= 0 else index for index in operator.inputs]
            operator.outputs = [index + first for index in operator.outputs]
        whole.graph.inputs += [index + first for index in graph.inputs]
        outputs += [index + first for index in graph.outputs]
        whole.graph.tensors += graph.tensors
        whole.graph.operators += graph.operators
        whole.model.buffers += model.buffers
        whole.model.operatorCodes += model.operatorCodes
    whole.graph.outputs = outputs
    return pack_model(whole.model)


def cut_into_layers(contents):
    """Makes each quantized result an output, and gives its readers an input in its place.

    A rounding that falls the other way would otherwise grow from layer to layer.
    """
    model = unpack_model(contents)
    graph, stand_ins = model.subgraphs[0], {}
    for operator in graph.operators:
        operator.inputs = [stand_ins.get(index, index) for index in operator.inputs]
        for index in operator.outputs:
            tensor = graph.tensors[index]
            if index not in graph.outputs and tensor.quantization and tensor.quantization.scale is not None:
                stand_ins[index] = len(graph.tensors)
                graph.tensors.append(copy.copy(tensor))
                graph.tensors[-1].name = tensor.name + b"/fed"
    graph.inputs, graph.outputs = [*graph.inputs, *stand_ins.values()], [*graph.outputs, *stand_ins]
    return pack_model(model)
