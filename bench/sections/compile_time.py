"""Does npuc compile a network sooner than Vela does?"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import places, programs
from bench.comparison import Comparison, Settings, in_turn

TITLE = "Compile time"
PEER = "Vela"
METHOD = (
    "Whole processes, each writing its result: `npuc compile --no-cache` on the ONNX twin of a `.tflite`, "
    "and Vela on the `.tflite` for the same NPU and memory system. Vela's time includes starting Python, "
    "which the last row shows alone."
)

VELA = [sys.executable, "-m", "ethosu.vela"]

# The memory systems that npuc's targets of these names describe.
VELA_SYSTEMS = {
    "ethos-u55-128": ["--system-config=Ethos_U55_High_End_Embedded", "--memory-mode=Shared_Sram"],
    "ethos-u65-256": [
        "--system-config=Ethos_U65_High_End",
        "--memory-mode=Dedicated_Sram",
        "--arena-cache-size=393216",
    ],
}


def _npuc_ms(twin: Path, target: str, folder: Path) -> float:
    options = ["--target", target, "--no-cache", "-o", folder / "model.npuc"]
    return programs.wall_ms(places.npuc(), "compile", twin, *options)


def _vela_ms(twin: Path, target: str, folder: Path) -> float:
    options = [f"--accelerator-config={target}", "--config=Arm/vela.ini", *VELA_SYSTEMS[target]]
    source = places.corpus(f"tflite/{twin.stem}.tflite")
    return programs.wall_ms(*VELA, source, f"--output-dir={folder}", *options)


def compare(settings: Settings) -> Iterator[Comparison]:
    for twin in sorted(places.corpus("onnx-twins").glob("*.onnx")):
        for target in VELA_SYSTEMS:
            npuc, vela = (
                partial(measure, twin, target, settings.scratch) for measure in (_npuc_ms, _vela_ms)
            )
            yield Comparison(f"{twin.stem}, {target}", "ms", *in_turn(settings.rounds, npuc, vela))
    npuc, vela = (partial(programs.wall_ms, *program, "--version") for program in ([places.npuc()], VELA))
    yield Comparison("start-up alone (`--version`)", "ms", *in_turn(settings.rounds, npuc, vela))
