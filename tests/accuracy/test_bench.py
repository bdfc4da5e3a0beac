"""The benchmark's own measuring and judging are sound. Nothing here depends on how fast anything runs."""

import itertools
import json
import sys

import pytest

from bench import programs, report, watch_memory
from bench.comparison import Comparison, Figure, in_turn
from bench.places import BenchError
from bench.sections import SECTIONS
from support import ROOT, run_program


def test_sides_alternate_and_take_turns_to_go_first():
    clock = itertools.count()
    ours, theirs = in_turn(3, lambda: next(clock), lambda: -next(clock))
    assert (ours.rounds, theirs.rounds) == ([0, 3, 4], [-1, -2, -5])


@pytest.mark.parametrize(
    ("rounds", "met", "cells"),
    [
        ([1, 20, 900], True, "20.0 ms (1.00-900) | 2.00 ms | 10.0 | at most 10 | met"),
        ([1, 21, 22], False, "21.0 ms (1.00-22.0) | 2.00 ms | 10.5 | at most 10 | **missed**"),
    ],
)
def test_the_median_decides_the_verdict(rounds, met, cells):
    rows = [Comparison("case", "ms", Figure(rounds), Figure([2]), goal=10)]
    assert report.section_markdown(SECTIONS["simulator"], rows).splitlines()[-1] == f"| case | {cells} |"
    [row] = json.loads(json.dumps(report.section_json(SECTIONS["simulator"], rows)))["rows"]
    assert (row["met"], row["npuc"]["rounds"]) == (met, rounds)


def test_a_failed_program_is_not_timed():
    with pytest.raises(BenchError, match="exit status 1\nout of luck"):
        programs.wall_ms(sys.executable, "-c", "raise SystemExit('out of luck')")


def test_watched_memory_is_the_programs_and_its_parents(tmp_path):
    held = b"x" * (200 << 20)
    program = [sys.executable, "-c", "b'x' * (64 << 20)"]
    run_program(sys.executable, "-I", "-S", watch_memory.__file__, tmp_path / "log", *program)
    program_kib, parent_kib = map(int, (tmp_path / "log").read_text().split())
    assert 64 << 10 <= program_kib < 128 << 10
    assert parent_kib >= len(held) >> 10


def test_a_missing_corpus_is_named(monkeypatch):
    monkeypatch.delenv("NPUC_CORPUS", raising=False)
    result = run_program(sys.executable, "-m", "bench", "vela", cwd=ROOT, status=1)
    assert "bench: error: NPUC_CORPUS is not set" in result.stderr
