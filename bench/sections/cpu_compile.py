"""Does generating code for each layer keep the user waiting?"""

from collections.abc import Iterator
from functools import partial

from bench import open_vino, places, programs, workloads
from bench.comparison import Comparison, Settings, in_turn

TITLE = "A cold compile for the CPU"
PEER = "OpenVINO"
METHOD = (
    "The whole `npuc compile --target cpu --no-cache` process, and OpenVINO's `read_model` and "
    "`compile_model` in a process that has already loaded it."
)


def compare(settings: Settings) -> Iterator[Comparison]:
    for work in (workloads.RESNET50, workloads.RESNET50_FLOAT):
        if settings.wants(work.name):
            model = work.model()
            ours = partial(programs.wall_ms, places.npuc(), "compile", model, "--target", "cpu", "--no-cache")
            figures = in_turn(settings.rounds, ours, partial(open_vino.compile_ms, model))
            yield Comparison(work.name, "ms", *figures, goal=2)
