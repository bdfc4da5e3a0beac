"""Does a compile's memory stay in proportion to the model?"""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import models, places, programs, watch_memory
from bench.comparison import Comparison, Figure, Settings

TITLE = "Peak memory of a compile"
PEER = "Budget"
METHOD = (
    "Peak resident memory of `npuc compile --no-cache`, with that of the code generator added while it runs. "
    "The budget is 4 times the model's size plus 100 MB."
)

MB = 1e6


def _peak_mb(model: Path, target: str, folder: Path) -> float:
    """The system reports only the larger of two processes, so the code generator is watched apart."""
    log, generator = folder / "log", folder / "watched-generator"
    log.write_text("")
    watch = [sys.executable, "-I", "-S", watch_memory.__file__, str(log)]
    generator.write_text(f"#!/bin/sh\nexec {shlex.join([*watch, str(places.code_generator())])}\n")
    generator.chmod(0o755)
    command = [places.npuc(), "compile", model, "--target", target, "--no-cache", "-o", folder / "model.npuc"]
    programs.run("env", f"NPUC_CODEGEN={generator}", *watch, *command)
    *generator_runs, (alone_kib, _) = (
        [int(n) for n in line.split()] for line in log.read_text().splitlines()
    )
    together_kib = [generator_kib + npuc_kib for generator_kib, npuc_kib in generator_runs]
    return max([alone_kib, *together_kib]) * 1024 / MB


def compare(settings: Settings) -> Iterator[Comparison]:
    for name, locate in models.NETWORKS.items():
        model = locate()
        budget = Figure([4 * model.stat().st_size / MB + 100])
        for target in ("imx93", "cpu"):
            peak = Figure([_peak_mb(model, target, settings.scratch) for _ in range(settings.rounds)])
            yield Comparison(f"{name}, {target}", "MB", peak, budget)
