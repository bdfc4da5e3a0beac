"""Is the generated CPU code faster than both ONNX Runtime and OpenVINO?"""

import json
import re
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import latency, onnx_runtime, open_vino, places, programs, workloads
from bench.comparison import Comparison, Figure, Settings, in_rotation
from bench.workloads import Workload

TITLE = "Latency on the CPU"
PEER = "Faster peer"
METHOD = (
    "`npuc bench` with `--target cpu`, ONNX Runtime's default kernels and OpenVINO's CPU plugin at f32, on "
    "the same file and input. On x86 without VNNI the peers saturate 16-bit sums to gain speed; npuc does "
    "not. The share of peak is the model's nominal multiply-adds over what `bench/peak.c` measures for that "
    "many cores."
)


def _measure_peaks(settings: Settings) -> dict[str, float]:
    """One core's GMAC/s for each type."""
    program = settings.scratch / "peak"
    programs.run(
        "clang-19", "-O2", "-march=native", "-I", places.ROOT, places.ROOT / "bench/peak.c", "-o", program
    )
    return dict(json.loads(programs.run(program)))


def _count_products(settings: Settings, model: Path) -> float:
    options = ["--target", "cpu", "--cache-dir", settings.scratch, "--json"]
    nodes = json.loads(programs.run(places.npuc(), "compile", model, *options))["nodes"]
    return float(sum(node["ops"] for node in nodes if re.search("Conv|Gemm|MatMul", node["op"]))) / 2


def _race(settings: Settings, name: str, work: Workload, threads: int, peak: float) -> Comparison:
    model, feed = work.model(), work.feed()
    ours, *theirs = in_rotation(
        settings.rounds,
        latency.of_npuc(settings, model, feed, "cpu", threads),
        partial(onnx_runtime.latency_ms, model, feed, threads, settings.seconds),
        partial(open_vino.latency_ms, open_vino.create_request(model, threads), feed, settings.seconds),
    )
    share = _count_products(settings, model) / ours.median / 1e6 / (peak * threads)
    note = (
        f"ONNX Runtime {theirs[0].median:.4g} ms, OpenVINO {theirs[1].median:.4g} ms; "
        f"{share:.0%} of {peak * threads:.0f} GMAC/s"
    )
    goal = None if work.speedup is None else 1 / work.speedup
    return Comparison(name, "ms", ours, min(theirs, key=lambda figure: figure.median), goal, note)


def _geometric_mean(figures: list[Figure]) -> Figure:
    return Figure([statistics.geometric_mean(figure.median for figure in figures)])


def compare(settings: Settings) -> Iterator[Comparison]:
    peaks = _measure_peaks(settings)
    for threads, label in ((1, "one thread"), (2, "two threads")):
        tiny = []
        for work in workloads.LARGE + workloads.TINY:
            name = f"{work.name}, {label}"
            if settings.wants(name):
                row = _race(settings, name, work, threads, peaks[work.products])
                tiny += [row] if work in workloads.TINY else []
                yield row
        if len(tiny) == len(workloads.TINY):
            means = _geometric_mean([row.npuc for row in tiny]), _geometric_mean([row.peer for row in tiny])
            yield Comparison(
                f"MLPerf Tiny, geometric mean, {label}", "ms", *means, 1 / workloads.TINY_SPEEDUP
            )
