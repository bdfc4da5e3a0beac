"""Is a compiled model found sooner than ONNX Runtime prepares it?"""

from collections.abc import Iterator
from functools import partial

from bench import models, onnx_runtime, places, programs
from bench.comparison import Comparison, Settings, in_turn

TITLE = "Cache hit"
PEER = "ONNX Runtime"
METHOD = (
    "The whole `npuc compile` process on a hit, which hashes the model, against only the creation of a "
    "session in a process that has already created one."
)


def compare(settings: Settings) -> Iterator[Comparison]:
    model = models.resnet50()
    create_session = partial(onnx_runtime.creation_ms, model)
    create_session()
    for target in ("imx93", "cpu"):
        command = [places.npuc(), "compile", model, "--target", target, "--cache-dir", settings.scratch]
        programs.run(*command)
        hit = partial(programs.wall_ms, *command, "--require-cache-hit")
        yield Comparison(f"ResNet-50, {target}", "ms", *in_turn(settings.rounds, hit, create_session))
