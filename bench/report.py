"""Puts the results, and the machine they come from, into Markdown or JSON."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from bench import places, programs
from bench.comparison import Comparison, Figure
from bench.sections import Section

# The x86 extensions that decide which int8 kernels either side can use, and Arm's.
CPU_FEATURES = ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


@dataclass(frozen=True)
class Machine:
    cpu: str
    features: list[str]
    cores: int
    load: float
    """The load average as the run began. Other work makes the figures unreliable."""
    versions: dict[str, str]


def describe_machine() -> Machine:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    flags = facts.get("flags", facts.get("Features", "")).split()
    return Machine(
        cpu=facts.get("model name", platform.machine()),
        features=[feature for feature in CPU_FEATURES if feature in flags],
        cores=len(os.sched_getaffinity(0)),
        load=round(os.getloadavg()[0], 2),
        versions={
            "npuc": programs.run(places.npuc(), "--version").strip().removeprefix("npuc "),
            "ONNX Runtime": version("onnxruntime"),
            "OpenVINO": version("openvino"),
            "Vela": version("ethos-u-vela"),
        },
    )


def machine_markdown(machine: Machine) -> str:
    cpu = ", ".join([machine.cpu, *machine.features, f"{machine.cores} core(s)"])
    versions = ", ".join(f"{name} {number}" for name, number in machine.versions.items())
    return (
        f"Machine: {cpu}; load average {machine.load} at the start.\n"
        f"Versions: {versions}.\n"
        "A figure is the median of the rounds, with their range in brackets. The two sides run in turn.\n"
        "The ratio is npuc's figure over the other, so less is better."
    )


def section_markdown(section: Section, rows: list[Comparison]) -> str:
    table = [["Case", "npuc", section.PEER, "Ratio", "Goal", "Result"], ["---", *["---:"] * 4, "---"]]
    for row in rows:
        figures = [_figure_text(figure, row.unit) for figure in (row.npuc, row.peer)]
        verdict = ["", ""] if row.goal is None else [_goal_text(row), "met" if row.met else "**missed**"]
        table.append([row.name, *figures, _number(row.ratio), *verdict])
    if any(row.note for row in rows):
        for cells, note in zip(table, ["Note", "---", *(row.note for row in rows)], strict=True):
            cells.append(note)
    lines = (f"| {' | '.join(cells)} |" for cells in table)
    return "\n".join([f"## {section.TITLE}", "", section.METHOD, "", *lines])


def section_json(section: Section, rows: list[Comparison]) -> dict[str, object]:
    return {
        "title": section.TITLE,
        "method": section.METHOD,
        "peer": section.PEER,
        "rows": [
            {
                "name": row.name,
                "unit": row.unit,
                "npuc": {"median": row.npuc.median, "rounds": row.npuc.rounds},
                "peer": {"median": row.peer.median, "rounds": row.peer.rounds},
                "ratio": row.ratio,
                "goal": row.goal,
                "met": row.met,
                "note": row.note,
            }
            for row in rows
        ],
    }


def _goal_text(row: Comparison) -> str:
    return f"{row.floor:.3g} to {row.goal:.3g}" if row.floor else f"at most {row.goal:.3g}"


def _figure_text(figure: Figure, unit: str) -> str:
    is_count = all(isinstance(value, int) for value in figure.rounds) and len(figure.rounds) == 1
    text = f"{figure.median if is_count and not unit else _number(figure.median)} {unit}".rstrip()
    if len(figure.rounds) == 1:
        return text
    return f"{text} ({_number(min(figure.rounds))}-{_number(max(figure.rounds))})"


def _number(value: float) -> str:
    """Three significant digits, without an exponent for large values."""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
