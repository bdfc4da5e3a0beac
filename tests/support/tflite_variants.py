"""Small .tflite models that make Vela emit each variant of an operation that npuc's back end uses.

`VARIANTS` holds them by name. Those of `tflite_models` vary shapes and schedules; these vary signatures.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from bench.tflite_writer import TENSOR_TYPES
from support import tflite_models as models
from support.tflite_builder import Builder, pack_model, unpack_model
from support.vela_proof import ONE_BUILD, compile_builds

TYPES = ("int8", "uint8", "int16")
SHAPE = (1, 9, 7, 19)
OLDER_COMPILER = ("--debug-force-legacy-core",)


@dataclass
class Variants:
    """Unrelated layers in one model. LiteRT runs them in `dtype`; Vela gets results of `result_type`."""

    layers: list
    dtype: str
    result_type: str
    options: tuple = ()

    def for_litert(self):
        builder = Builder("variants", self.dtype)
        results = [layer(builder) for layer in self.layers]
        # Most narrowed results are to fit 8 bits, and no widened one may saturate in LiteRT.
        widths = np.dtype(self.dtype).itemsize, np.dtype(self.result_type).itemsize
        for result in results:
            builder.graph.tensors[result.index].quantization.scale *= {(2, 1): 256, (1, 2): 4}.get(widths, 1)
        return builder.finish(*results)

    def compile(self):
        """The runs of one build, since signatures do not depend on the schedule."""
        model = unpack_model(self.for_litert())
        for result in (model.subgraphs[0].tensors[index] for index in model.subgraphs[0].outputs):
            result.type = TENSOR_TYPES[np.dtype(self.result_type)]
            result.quantization.zeroPoint = result.quantization.zeroPoint + self.offset
        runs, cpu_kinds = compile_builds(pack_model(model), ONE_BUILD, self.options)
        assert runs and not cpu_kinds
        return runs

    @property
    def offset(self):
        return 128 * ((self.result_type == "uint8") - (self.dtype == "uint8"))

    def retyped(self, result):
        """LiteRT's result in `result_type`."""
        limits = np.iinfo(self.result_type)
        return (result.astype(np.int32) + self.offset).clip(limits.min, limits.max).astype(self.result_type)


def elementwise(b, kind, form, ratio):
    """`ratio` is the scale of the smaller operand over that of the larger."""
    x = models.image(b, SHAPE)
    scale, value = x.scale * ratio, x.zero_point + 256**b.dtype.itemsize // 7
    if "scalar" in form:
        z = b.constant(value, b.dtype, scale=scale, zero_point=x.zero_point)
    else:
        z = b.input(b.tensor(SHAPE[3:] if form == "swapped" else SHAPE, b.dtype, scale, x.zero_point))
    operands = [z, x] if "swapped" in form else [x, z]
    if kind in ("MINIMUM", "MAXIMUM"):
        return b.operator(kind, operands, b.like(x))
    return models.arithmetic(b, kind, *operands)


def then_table(layer):
    return lambda b: models.unary(b, layer(b), "HARD_SWISH", 9)


def elementwise_layers():
    ratios = {kind: (0.6, 1, 1.7) for kind in ("ADD", "SUB")} | {
        "MUL": (1,),
        "MINIMUM": (1,),
        "MAXIMUM": (1,),
    }
    for kind, form in product(ratios, ("plain", "swapped", "scalar", "scalar_swapped")):
        for ratio in ratios[kind]:
            yield kind, partial(elementwise, kind=kind, form=form, ratio=ratio)


def window_layers():
    for padding in (models.VALID, models.SAME):
        on_image = partial(models.on_image, shape=SHAPE, padding=padding)
        yield "CONV", on_image(models.conv, 9, gain=0.4)
        yield "CONV", on_image(models.depthwise)
        yield "POOL", on_image(models.pool, "MAX", (3, 3))
        yield "POOL", on_image(models.pool, "AVERAGE", (3, 3))


def has_types(kind, dtype, result_type):
    if kind == "CONV":
        return (dtype, result_type) != ("int8", "int16")  # which a TOSA model shows
    changes_width = kind in ("ADD", "SUB", "MUL") and {dtype, result_type} == {"int16", "int8"}
    return changes_width or dtype == result_type


def all_variants():
    layers = [*elementwise_layers(), *window_layers()]
    for dtype, result_type in product(TYPES, TYPES):
        if chosen := [layer for kind, layer in layers if has_types(kind, dtype, result_type)]:
            yield f"{dtype}-to-{result_type}", Variants(chosen, dtype, result_type)
    for dtype in ("int8", "uint8"):
        yield f"{dtype}-tables", Variants([then_table(layer) for _, layer in layers], dtype, dtype)
    for dtype in TYPES:
        table = models.SIGNED["exp"] if dtype == "int16" else models.EVERY_TYPE["logistic"]
        older = [models.EVERY_TYPE["resize_nearest"], table]
        yield f"{dtype}-older-compiler", Variants(older, dtype, dtype, OLDER_COMPILER)


VARIANTS = dict(all_variants())
