"""Measures npuc beside ONNX Runtime, OpenVINO and Vela on this machine, which should be otherwise idle.

NPUC_CORPUS names the corpus, and NPUC_BUILD the build folder (default: build). The first run downloads
ResNet-50's weights. Exit status: 0 every goal met, 1 failed, 2 wrong usage, 3 a goal was missed.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from bench import report
from bench.comparison import Comparison, Settings
from bench.places import BenchError
from bench.sections import SECTIONS

GOAL_MISSED = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    names = ", ".join(SECTIONS)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {names} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: 5)")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of a latency turn (default: 0.5)")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="TEXT",
        help="cases with this in their name (repeatable)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"there is no section '{name}'; choose from {names}")
    if arguments.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {arguments.rounds}")
    return arguments


def measure(name: str, arguments: argparse.Namespace) -> list[Comparison]:
    rows = []
    with tempfile.TemporaryDirectory(prefix="npuc-bench-") as scratch:
        settings = Settings(arguments.rounds, arguments.seconds, Path(scratch), tuple(arguments.only))
        for row in SECTIONS[name].compare(settings):
            if sys.stderr.isatty():
                print(f"{name}: measured {row.name}", file=sys.stderr)
            rows.append(row)
    return rows


def main() -> int:
    arguments = parse_arguments()
    machine = report.describe_machine()
    results = {name: measure(name, arguments) for name in arguments.sections or SECTIONS}
    if arguments.json:
        sections = {name: report.section_json(SECTIONS[name], rows) for name, rows in results.items()}
        print(json.dumps({"machine": dataclasses.asdict(machine), "sections": sections}, indent=2))
    else:
        tables = (report.section_markdown(SECTIONS[name], rows) for name, rows in results.items())
        print(report.machine_markdown(machine), *tables, sep="\n\n")
    return 0 if all(row.met for rows in results.values() for row in rows) else GOAL_MISSED


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: error: {error}")
