"""Does a running model take less memory than in the peers?"""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench import feeds, places, programs, watch_memory, workloads
from bench.comparison import Comparison, Figure, Settings

TITLE = "Peak memory of a run"
PEER = "Smaller peer"
METHOD = (
    "Peak resident memory on one thread. For npuc it is the whole `npuc bench` process on a compiled file. "
    "For a peer it leaves out Python, the imported library, and whatever was needed only to load the model."
)

MB_PER_KIB = 1024 / 1e6


def _ours_mb(model: Path, inputs: list[str], folder: Path) -> float:
    artifact, log = folder / "model.npuc", folder / "log"
    programs.run(places.npuc(), "compile", model, "--target", "cpu", "--no-cache", "-o", artifact)
    log.write_text("")
    command = [places.npuc(), "bench", artifact, "--input", *inputs, "--threads", 1, "--time", 0]
    programs.run(sys.executable, "-I", "-S", watch_memory.__file__, log, *command)
    return int(log.read_text().split()[0]) * MB_PER_KIB


def _theirs_mb(peer: str, model: Path, inputs: list[str]) -> float:
    command = [sys.executable, "-m", "bench.peer_memory", peer, model, *inputs]
    return int(programs.run("env", f"PYTHONPATH={places.ROOT}", *command)) * MB_PER_KIB


def compare(settings: Settings) -> Iterator[Comparison]:
    for work in workloads.LARGE:
        if settings.wants(work.name):
            model, inputs = work.model(), feeds.save(work.feed(), settings.scratch)
            ours = _ours_mb(model, inputs, settings.scratch)
            theirs = [_theirs_mb(peer, model, inputs) for peer in ("onnxruntime", "openvino")]
            note = f"ONNX Runtime {theirs[0]:.0f} MB, OpenVINO {theirs[1]:.0f} MB"
            yield Comparison(work.name, "MB", Figure([ours]), Figure([min(theirs)]), note=note)
