"""Is npuc's Ethos-U code better than Vela's, and made sooner?

Rows are named "code, MEASURE: MODEL, TARGET" or "compile time: MODEL, TARGET". So `--only code` leaves out
the timed rounds, and `--only cycles --only vww --only u55-128` is one row.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from bench import npu_code, programs, tflite_models, vela
from bench.comparison import Comparison, Figure, Settings, in_turn
from bench.npu_code import Score

TITLE = "Ethos-U code"
PEER = "Vela"
METHOD = (
    "Both compilers get the same `.tflite`, NPU and memory system. Vela runs with `--optimise Performance`, "
    "and the SRAM that it uses is npuc's `--sram`. `npuc inspect` scores both results: cycles are its "
    "model's estimate, SRAM is the arena with the inputs, outputs and weight buffers (on the U65 the fast "
    "memory, as the arena is in DRAM), and flash is commands, weights, scales and tables without the file "
    "around them. An operator on the CPU costs neither side any cycles, so rows where there is one say so. "
    "Least SRAM is `--optimize size` against `--optimise Size`, on the U55 only, because the U65 can run "
    "without any. Compile time is of whole processes that write their result, with no cache; Vela's "
    "includes starting Python."
)

VELA = [sys.executable, "-m", "ethosu.vela"]
KIB = 1024

CYCLE_GOALS = {"mlperf_vww_int8": 0.75, "yolov8n_320_int8": 0.70}
LEAST_SRAM_GOALS = {"mobilenet_v2_100_224_int8": 256 * KIB, "yolov8n_320_int8": 1024 * KIB}


@dataclass
class Case:
    """One model on one target. It is compiled when a row first asks."""

    name: str
    find: Callable[[], Path]
    target: str
    settings: Settings

    @cached_property
    def theirs(self) -> Score:
        return npu_code.by_vela(self.find(), self.target)

    @cached_property
    def attempt(self) -> tuple[Score, list[object]]:
        return npu_code.within(self.find(), self.target, self.settings.scratch, self.theirs.sram_bytes)

    @property
    def ours(self) -> Score:
        return self.attempt[0]

    def pair(self, measure: str, divisor: int) -> tuple[Figure, Figure]:
        return _figures(getattr(self.ours, measure) / divisor, getattr(self.theirs, measure) / divisor)


def _figures(ours: float, theirs: float) -> tuple[Figure, Figure]:
    return Figure([ours]), Figure([theirs])


def _cycles(name: str, case: Case) -> Comparison:
    ours, theirs = case.ours, case.theirs
    goal: float | None = CYCLE_GOALS.get(case.name, 1.02)
    notes = [
        f"SRAM port {ours.sram_port_bytes // KIB} / {theirs.sram_port_bytes // KIB} KiB",
        f"external port {ours.external_port_bytes // KIB} / {theirs.external_port_bytes // KIB} KiB",
        f"{ours.operations} / {theirs.operations} operations",
        f"Vela's own estimate {npu_code.velas_own_cycles(case.find(), case.target) // 1000} k",
    ]
    if ours.cpu_nodes or theirs.cpu_nodes:
        notes.append(f"**without {ours.cpu_nodes} / {theirs.cpu_nodes} nodes on the CPU**")
    if ours.sram_bytes > theirs.sram_bytes:
        notes.append("**not judged: over the SRAM budget**")
        goal = None
    return Comparison(name, "k", *case.pair("cycles", 1000), goal, ", ".join(notes))


def _sram(name: str, case: Case) -> Comparison:
    return Comparison(name, "KiB", *case.pair("sram_bytes", KIB))


def _flash(name: str, case: Case) -> Comparison:
    return Comparison(name, "KiB", *case.pair("flash_bytes", KIB), 1.02)


def _cpu_nodes(name: str, case: Case) -> Comparison:
    return Comparison(name, "", *_figures(case.ours.cpu_nodes, case.theirs.cpu_nodes))


def _least_sram(name: str, case: Case) -> Comparison:
    ours = npu_code.by_npuc(case.find(), case.target, case.settings.scratch, "--optimize", "size")
    theirs = npu_code.by_vela(case.find(), case.target, "Size")
    limit = LEAST_SRAM_GOALS.get(case.name)
    note = f"{ours.cycles // 1000} / {theirs.cycles // 1000} k cycles"
    return Comparison(
        name,
        "KiB",
        *_figures(ours.sram_bytes / KIB, theirs.sram_bytes / KIB),
        goal=limit / theirs.sram_bytes if limit else None,
        note=f"{note}; the goal is {limit // KIB} KiB" if limit else note,
    )


def _compile_time(name: str, case: Case) -> Comparison:
    folder = case.settings.scratch
    ours = partial(
        programs.wall_ms, *npu_code.npuc_command(case.find(), case.target, folder, *case.attempt[1])
    )
    theirs = partial(programs.wall_ms, *VELA, case.find(), f"--output-dir={folder}", *vela.flags(case.target))
    return Comparison(name, "ms", *in_turn(case.settings.rounds, ours, theirs), 0.25)


# Each measure's name, its row, and the goal for its geometric mean if it has one.
MEASURES: list[tuple[str, Callable[[str, Case], Comparison], float | None]] = [
    ("code, cycles", _cycles, 0.88),
    ("code, SRAM used", _sram, None),
    ("code, flash", _flash, None),
    ("code, least SRAM", _least_sram, 0.80),
    ("code, CPU nodes", _cpu_nodes, None),
    ("compile time", _compile_time, 0.10),
]


def _geometric_mean(measure: str, rows: list[Comparison], goal: float) -> Comparison:
    ours = statistics.geometric_mean(row.npuc.median for row in rows)
    theirs = statistics.geometric_mean(row.peer.median for row in rows)
    return Comparison(
        f"**{measure}: geometric mean of {len(rows)}**", rows[0].unit, *_figures(ours, theirs), goal
    )


def compare(settings: Settings) -> Iterator[Comparison]:
    models = tflite_models.by_name().items()
    cases = [Case(name, find, target, settings) for name, find in models for target in npu_code.TARGETS]
    for measure, make_row, mean_goal in MEASURES:
        rows = []
        for case in cases:
            name = f"{measure}: {case.name}, {case.target}"
            if settings.wants(name) and not (make_row is _least_sram and "u65" in case.target):
                rows.append(make_row(name, case))
                yield rows[-1]
        if mean_goal is not None and len(rows) > 1:
            yield _geometric_mean(measure, rows, mean_goal)
