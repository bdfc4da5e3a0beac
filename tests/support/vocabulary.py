"""The back end may emit only what Vela is seen to emit, because only that is proved on the simulator.

tests/tools/ethos_signatures.c defines an operation's signature.
"""

from functools import cache

from support import tflite_models, tool
from support.tflite_variants import VARIANTS
from support.tosa_cases import CASES
from support.vela_proof import ONE_BUILD, compile_builds


def signatures(*paths):
    """Of the operations in .npuc files and in Vela's .tflite files."""
    return set(tool("ethos_signatures", *paths).stdout.splitlines())


@cache
def proved_signatures():
    """From streams that tests/ethos_u/test_simulator_*.py run. All their models are generated."""
    # The variants have none of their 32-bit and unary operations, or their transposing pools.
    names = [f"{kind}-{dtype}" for kind in ("softmax", "mean") for dtype in ("int8", "uint8", "int16")]
    names += ["matrix_product-int8", "arg_max-int8", "transpose_channels-int16"]
    names += ["abs-int8", "abs-int16", "leaky_relu_on_one_grid-int16"]
    models = [tflite_models.generate(name) for name in names]
    models += [make()[0] for make in CASES.values()]
    runs = [run for model in models for run in compile_builds(model, ONE_BUILD)[0]]
    runs += [run for variants in VARIANTS.values() for run in variants.compile()]
    return signatures(*{run.path for run in runs})


def unproved_signatures(path):
    found = signatures(path)
    assert found, f"{path} has no NPU operation"
    return sorted(found - proved_signatures())
