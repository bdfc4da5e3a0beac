"""Writes small quantized .tflite models, one operator at a time."""

import zlib
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TENSOR_TYPES = {
    np.dtype(kind): getattr(schema.TensorType, kind.upper())
    for kind in ("int8", "uint8", "int16", "int32", "int64")
}


@dataclass
class Tensor:
    index: int
    shape: tuple
    dtype: np.dtype
    scale: float
    zero_point: int

    @property
    def span(self):
        """The width of the range of real values that the tensor can hold."""
        return self.scale * 256**self.dtype.itemsize


def pack_model(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack_model(contents):
    return schema.ModelT.InitFromPackedBuf(contents, 0)


class Builder:
    """Adds to a new model, or to the first subgraph of an unpacked one. Equal seeds give equal models."""

    def __init__(self, seed="", dtype="int8", model=None):
        self.rng = np.random.default_rng(zlib.crc32(seed.encode()))
        self.dtype = np.dtype(dtype)
        self.model = model or schema.ModelT(
            version=3,
            operatorCodes=[],
            subgraphs=[schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])],
            buffers=[schema.BufferT()],
        )
        self.graph = self.model.subgraphs[0]

    def tensor(self, shape, dtype, scale=None, zero_point=0, axis=0):
        index, dtype = len(self.graph.tensors), np.dtype(dtype)
        tensor = schema.TensorT(shape=list(shape), type=TENSOR_TYPES[dtype], name=f"tensor{index}")
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero_point, np.int64), quantizedDimension=axis
            )
            scale = float(scales[0])
        self.graph.tensors.append(tensor)
        return Tensor(index, tuple(shape), dtype, scale, zero_point)

    def constant(self, values, dtype="int32", **quantization):
        values = np.asarray(values).astype(dtype)
        tensor = self.tensor(values.shape, dtype, **quantization)
        self.graph.tensors[tensor.index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return tensor

    def activation(self, shape, span, dtype=None):
        """A tensor for real values in about (-span / 2, span / 2), with a random zero point if 8-bit."""
        dtype = np.dtype(dtype or self.dtype)
        zero_point = (
            0 if dtype.itemsize > 1 else int(self.rng.integers(-20, 20)) + (128 if dtype.kind == "u" else 0)
        )
        return self.tensor(shape, dtype, span / 256**dtype.itemsize, zero_point)

    def like(self, tensor, shape=None):
        return self.tensor(shape or tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point)

    def input(self, tensor):
        self.graph.inputs.append(tensor.index)
        return tensor

    def operator(self, kind, inputs, output, options=None, **fields):
        """`options` names the table of `fields`: "Conv2D" for Conv2DOptions."""
        code = getattr(schema.BuiltinOperator, kind)
        known = [entry.builtinCode for entry in self.model.operatorCodes]
        if code not in known:
            known.append(code)
            self.model.operatorCodes.append(
                schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
            )
        operator = schema.OperatorT(
            opcodeIndex=known.index(code), inputs=[tensor.index for tensor in inputs], outputs=[output.index]
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(operator)
        return output

    def finish(self, *outputs):
        self.graph.outputs = [tensor.index for tensor in outputs]
        return pack_model(self.model)
