"""Models for `export --format c`, and the export as a function."""

import numpy as np

from support import npuc
from support.onnx_models import Model

# The end of a comment and of a string, a trigraph, a line break, a format, and the writer's own placeholders.
AWKWARD_NAME = 'x*/"\\??/\n%@$_é a'

# By input: its grid, the output that feeds it, and that output's grid. A grid is (scale, zero point, type).
STATES = {
    "X A": ((0.0625, 5, np.int8), "ties=next_out", (0.03125, -9, np.int8)),
    "saturates": ((0.011, -20, np.int8), "wide_out", (0.0371, 131, np.uint8)),
    "all_but_equal": ((0.05, -1, np.int8), "same_out", (np.nextafter(np.float32(0.05), 1), -1, np.int8)),
    "total": (None, "total_next_out", None),
}
STATE_FLAGS = [word for name, (_, output, _) in STATES.items() for word in ("--state", f"{output}={name}")]


def export(model, folder, *options, target="ethos-u55-128", status=0):
    chosen = ["--target", target] if target else []
    return npuc("export", model, *chosen, "--format", "c", "-o", folder, *options, status=status)


def recurrent_network(path):
    """Its first input is a frame, and output i is the next value of input i + 1, as `STATES` says."""
    model = Model(seed=1)
    x = model.dequantize(model.input([1, 32], np.int8, name=AWKWARD_NAME), 0.02, 3)
    outputs = []
    for name, (grid, output, output_grid) in STATES.items():
        label = output.removesuffix("_out")
        if grid is None:
            outputs.append(model.node("Add", model.input([1, 32], name=name), x, name=label))
            continue
        kept = model.dequantize(model.input([1, 32], np.int8, name=name), *grid)
        total = model.node("Add", model.qdq(model.gemm(x, 32)), model.qdq(model.gemm(kept, 32)))
        outputs.append(model.quantize(total, *output_grid, name=label))
    return model.save(path, *outputs)


def sparse_network(path, features=1100):
    """Float, with 2 KiB of weights for each feature, and an output whose size the data decide."""
    model = Model(seed=2)
    weights = model.rng.standard_normal([512, features]).astype(np.float32)
    scores = model.node("MatMul", model.input([1, 512], name="x"), weights, name="scores")
    return model.save(path, scores, model.node("NonZero", model.node("Greater", scores, 20.0), name="hits"))
