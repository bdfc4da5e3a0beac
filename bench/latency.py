"""The latency of one model on one input, in npuc."""

import json
from pathlib import Path

from bench import feeds, places, programs
from bench.comparison import Measure, Settings


def of_npuc(settings: Settings, model: Path, feed: feeds.Feed, target: str, threads: int) -> Measure:
    command = [places.npuc(), "bench", model, "--target", target, "--cache-dir", settings.scratch]
    inputs = feeds.save(feed, settings.scratch)
    options = ["--input", *inputs, "--threads", threads, "--time", settings.seconds, "--json"]
    return lambda: float(json.loads(programs.run(*command, *options))["latency_ms"]["median"])
