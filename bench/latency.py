"""The latency of one network on one picture, in npuc and in ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from bench import imagenet, onnx_runtime, places, programs
from bench.comparison import Figure, Settings, in_turn


def measure(settings: Settings, model: Path, target: str, threads: int) -> tuple[Figure, Figure]:
    sample = settings.scratch / "picture.npy"
    np.save(sample, imagenet.pictures()[0].tensor())
    command = [places.npuc(), "bench", model, "--target", target, "--cache-dir", settings.scratch]
    options = ["--input", sample, "--threads", threads, "--time", settings.seconds, "--json"]
    return in_turn(
        settings.rounds,
        lambda: float(json.loads(programs.run(*command, *options))["latency_ms"]["median"]),
        lambda: onnx_runtime.latency_ms(model, sample, threads, settings.seconds),
    )
