"""Is the generated CPU code as fast as ONNX Runtime?"""

from collections.abc import Iterator

from bench import latency, models
from bench.comparison import Comparison, Settings

TITLE = "Latency on the CPU"
PEER = "ONNX Runtime"
METHOD = (
    "`npuc bench` with `--target cpu`, and ONNX Runtime's default kernels, on the same u8s8 file and "
    "picture. On x86 without VNNI those kernels saturate 16-bit sums to gain speed; npuc's do not."
)


def compare(settings: Settings) -> Iterator[Comparison]:
    for name, locate in models.NETWORKS.items():
        for threads, label in ((1, "one thread"), (2, "two threads")):
            yield Comparison(f"{name}, {label}", "ms", *latency.measure(settings, locate(), "cpu", threads))
