"""Writes small quantized .tflite models with random scales, one operator at a time."""

import zlib

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.tflite_writer import TENSOR_TYPES, Tensor, Writer, pack_model

__all__ = ["TENSOR_TYPES", "Builder", "Tensor", "pack_model", "unpack_model"]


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
