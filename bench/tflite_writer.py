"""Writes .tflite models, one operator at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike

TENSOR_TYPES = {
    np.dtype(kind): getattr(schema.TensorType, kind.upper())
    for kind in ("int8", "uint8", "int16", "int32", "int64", "float16", "float32", "bool")
}


@dataclass
class Tensor:
    index: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float | None
    """Of the first channel; None if the tensor is not quantized."""
    zero_point: int

    @property
    def span(self) -> float:
        """The width of the range of real values that the tensor can hold."""
        assert self.scale is not None
        return self.scale * (1 << 8 * self.dtype.itemsize)


def pack_model(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Writer:
    """Adds to a new model, or to the first subgraph of an unpacked one."""

    def __init__(self, model: Any = None) -> None:
        self.model = model or schema.ModelT(
            version=3,
            operatorCodes=[],
            subgraphs=[schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])],
            buffers=[schema.BufferT()],
        )
        self.graph = self.model.subgraphs[0]

    def tensor(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        scale: ArrayLike | None = None,
        zero_point: int = 0,
        axis: int = 0,
    ) -> Tensor:
        index, kind, first_scale = len(self.graph.tensors), np.dtype(dtype), None
        tensor = schema.TensorT(shape=list(shape), type=TENSOR_TYPES[kind], name=f"tensor{index}")
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero_point, np.int64), quantizedDimension=axis
            )
            first_scale = float(scales[0])
        self.graph.tensors.append(tensor)
        return Tensor(index, tuple(shape), kind, first_scale, zero_point)

    def constant(self, values: ArrayLike, dtype: DTypeLike = "int32", **quantization: Any) -> Tensor:
        elements = np.asarray(values).astype(dtype)
        tensor = self.tensor(elements.shape, dtype, **quantization)
        self.graph.tensors[tensor.index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(elements.tobytes(), np.uint8)))
        return tensor

    def input(self, tensor: Tensor) -> Tensor:
        self.graph.inputs.append(tensor.index)
        return tensor

    def operator(
        self,
        kind: str,
        inputs: Sequence[Tensor | None],
        output: Tensor,
        options: str | None = None,
        **fields: Any,
    ) -> Tensor:
        """`options` names the table of `fields`: "Conv2D" for Conv2DOptions. None leaves an input out."""
        code = getattr(schema.BuiltinOperator, kind)
        known = [entry.builtinCode for entry in self.model.operatorCodes]
        if code not in known:
            known.append(code)
            self.model.operatorCodes.append(
                schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=min(code, 127))
            )
        indices = [-1 if tensor is None else tensor.index for tensor in inputs]
        operator = schema.OperatorT(opcodeIndex=known.index(code), inputs=indices, outputs=[output.index])
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(operator)
        return output

    def finish(self, *outputs: Tensor) -> bytes:
        self.graph.outputs = [tensor.index for tensor in outputs]
        return pack_model(self.model)
