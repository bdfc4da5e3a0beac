"""Does `npuc prebuild` use its cores, is a rerun nearly free, and does one cache bear a crowd?"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench import places, programs
from bench.comparison import Comparison, Figure, Settings, in_rotation

TITLE = "Prebuild"
PEER = "Baseline"
METHOD = (
    "The whole `npuc prebuild` process, for 40 quantized models of the corpus on 3 targets. A job has one "
    "core, code generation included. The crowd is 64 `npuc compile` processes at once on an empty cache, "
    "four for each entry; their outputs and the entries must equal those of compiles that ran alone."
)

TARGETS = ["imx93", "ethos-u55-128", "ethos-u65-512"]
FOLDERS = {"tflite": "*.tflite", "onnx-twins": "*.onnx", "onnx-quantized": "*.onnx", "cases": "*/model.onnx"}
NOT_STANDARD_ONNX = "espcn_qonnx.onnx"
MODEL_COUNT = 40
CROWD, CROWD_ENTRIES = 64, 16


def forty_models() -> list[Path]:
    """Every real quantized model, and a few of the small cases to make up the number."""
    paths = [path for name, pattern in FOLDERS.items() for path in sorted(places.corpus(name).glob(pattern))]
    found = [path for path in paths if path.name != NOT_STANDARD_ONNX]
    if len(found) < MODEL_COUNT:
        raise places.BenchError(f"the corpus has {len(found)} models, but {MODEL_COUNT} are needed")
    return found[:MODEL_COUNT]


def size_of(path: Path) -> int:
    return path.stat().st_size


def compare_times(settings: Settings, models: list[Path]) -> Iterator[Comparison]:
    manifest, cache = settings.scratch / "models.json", settings.scratch / "cache"
    entries = {"cache_dir": cache.name, "targets": TARGETS, "models": [str(model) for model in models]}
    manifest.write_text(json.dumps(entries))

    def seconds(jobs: int, *options: str) -> float:
        return programs.wall_ms(places.npuc(), "prebuild", manifest, "-j", jobs, *options) / 1e3

    def cold(jobs: int) -> float:
        shutil.rmtree(cache, ignore_errors=True)
        return seconds(jobs)

    # The rerun is in the middle, so that it follows a cold run in either order.
    two, rerun, one = in_rotation(
        settings.rounds, lambda: cold(2), lambda: seconds(2, "--require-cache-hit"), lambda: cold(1)
    )
    speed_up = f"{one.median / two.median:.2f} times as fast"
    yield Comparison("Cold, two jobs against one", "s", two, one, goal=1 / 1.7, note=speed_up)
    yield Comparison("Cached against cold, two jobs", "s", rerun, two, goal=0.1)


def count_whole_results(scratch: Path, models: list[Path]) -> int:
    """How many of the crowd ended without a warning, with the right output, and left the right entry."""
    command: list[str | Path] = [places.npuc(), "compile", "--target", TARGETS[0]]
    for index, model in enumerate(models):
        programs.run(*command, model, "--no-cache", "-o", scratch / f"alone-{index}.npuc")
    crowd = []
    for index in range(CROWD):
        entry = index % len(models)
        places_to_write = [
            f"--cache-dir={scratch}/crowd",
            f"--cache-key={entry}",
            f"-o={scratch}/{index}.npuc",
        ]
        words = [*command, models[entry], *places_to_write]
        crowd.append(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE))
    is_clean = [
        b"not cached" not in process.communicate()[1] and process.returncode == 0 for process in crowd
    ]

    def is_whole(index: int) -> bool:
        entry = index % len(models)
        results = [scratch / f"{index}.npuc", *scratch.glob(f"crowd/{entry}/*.npuc")]
        return [path.read_bytes() for path in results] == [(scratch / f"alone-{entry}.npuc").read_bytes()] * 2

    return sum(is_clean[index] and is_whole(index) for index in range(CROWD))


def compare(settings: Settings) -> Iterator[Comparison]:
    models = forty_models()
    if settings.wants("Cold, two jobs against one") or settings.wants("Cached against cold, two jobs"):
        yield from compare_times(settings, models)
    name = "Whole results in a crowd, against processes"
    if settings.wants(name):
        whole = count_whole_results(settings.scratch, sorted(models, key=size_of)[:CROWD_ENTRIES])
        yield Comparison(name, "", Figure([whole]), Figure([CROWD]), floor=1)
