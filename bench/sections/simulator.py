"""Is the simulator fast enough to run a data set through?"""

from collections.abc import Iterator

from bench import latency, models
from bench.comparison import Comparison, Settings

TITLE = "Latency of the simulator"
PEER = "ONNX Runtime"
METHOD = (
    "`npuc bench` with `--target imx93`, and ONNX Runtime, each on one thread. "
    "These are times on this machine, and say nothing of a board's."
)


def compare(settings: Settings) -> Iterator[Comparison]:
    for name, locate in models.NETWORKS.items():
        yield Comparison(name, "ms", *latency.measure(settings, locate(), "imx93", threads=1), goal=5)
