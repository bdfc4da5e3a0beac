"""Does a network compile alike from ONNX and from .tflite?"""

from collections.abc import Iterator

from bench import npu_code, places
from bench.comparison import Comparison, Figure, Settings

TITLE = "ONNX twins"
PEER = "npuc from .tflite"
METHOD = (
    "npuc on the ONNX twin of a `.tflite`, which has the same weights, scales, inputs and outputs, beside "
    "npuc on the `.tflite` itself, with default options. Cycles are estimates."
)
TOLERANCE = 0.02


def compare(settings: Settings) -> Iterator[Comparison]:
    for twin in sorted(places.corpus("onnx-twins").glob("*.onnx")):
        for target in npu_code.TARGETS:
            name = f"{twin.stem}, {target}"
            if not settings.wants(name):
                continue
            sources = twin, places.corpus(f"tflite/{twin.stem}.tflite")
            scores = [npu_code.by_npuc(source, target, settings.scratch) for source in sources]
            for measure, unit, (ours, other) in (
                ("cycles", "k", [score.cycles / 1000 for score in scores]),
                ("SRAM", "KiB", [score.sram_bytes / 1024 for score in scores]),
            ):
                figures = Figure([ours]), Figure([other])
                yield Comparison(f"{measure}: {name}", unit, *figures, 1 + TOLERANCE, floor=1 - TOLERANCE)
