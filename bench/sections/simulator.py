"""Is the simulator fast enough to run a data set through?"""

from collections.abc import Iterator
from functools import partial

from bench import latency, onnx_runtime, workloads
from bench.comparison import Comparison, Settings, in_turn

TITLE = "Latency of the simulator"
PEER = "ONNX Runtime"
METHOD = (
    "`npuc bench` with `--target imx93`, and ONNX Runtime, each on one thread. "
    "These are times on this machine, and say nothing of a board's."
)


def compare(settings: Settings) -> Iterator[Comparison]:
    for work in (workloads.MOBILENETV2, workloads.RESNET50):
        if settings.wants(work.name):
            model, feed = work.model(), work.feed()
            ours = latency.of_npuc(settings, model, feed, "imx93", threads=1)
            theirs = partial(onnx_runtime.latency_ms, model, feed, 1, settings.seconds)
            yield Comparison(work.name, "ms", *in_turn(settings.rounds, ours, theirs), goal=5)
