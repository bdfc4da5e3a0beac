"""What a section is given, and what it yields: npuc's figures beside a peer's, with the goal."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Measure = Callable[[], float]


@dataclass(frozen=True)
class Settings:
    rounds: int
    seconds: float
    """How long each side of a latency comparison runs in one round."""
    scratch: Path
    """An empty folder that is removed afterwards."""


@dataclass(frozen=True)
class Figure:
    """One value for each round. Less is better."""

    rounds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)


@dataclass(frozen=True)
class Comparison:
    name: str
    unit: str
    npuc: Figure
    peer: Figure
    goal: float = 1
    """The largest ratio that is good enough."""

    @property
    def ratio(self) -> float:
        return self.npuc.median / self.peer.median

    @property
    def met(self) -> bool:
        return self.ratio <= self.goal


def in_turn(rounds: int, npuc: Measure, peer: Measure) -> tuple[Figure, Figure]:
    """Alternates the two, and who goes first, so that a drifting clock or load weighs on both alike."""
    ours, theirs = Figure([]), Figure([])
    turns = [(ours, npuc), (theirs, peer)]
    for _ in range(rounds):
        for figure, measure in turns:
            figure.rounds.append(measure())
        turns.reverse()
    return ours, theirs
