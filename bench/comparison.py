"""What a section is given, and what it yields: npuc's figures beside a peer's, with the goal."""

import math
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
    only: tuple[str, ...] = ()

    def wants(self, name: str) -> bool:
        """Whether the case of this name is to be measured: it has every text that was asked for."""
        return all(text.casefold() in name.casefold() for text in self.only)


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
    goal: float | None = 1
    """The largest ratio that is good enough; None for a row that only informs."""
    note: str = ""
    floor: float = 0
    """The least ratio that is good enough, where the two figures are meant to agree."""

    @property
    def ratio(self) -> float:
        if self.peer.median == 0:
            return 1 if self.npuc.median == 0 else math.inf
        return self.npuc.median / self.peer.median

    @property
    def met(self) -> bool:
        return self.goal is None or self.floor <= self.ratio <= self.goal


def in_rotation(rounds: int, *measures: Measure) -> list[Figure]:
    """Each takes its turn in every round, and the order reverses, so that a drifting clock or load weighs on
    all alike."""
    figures = [Figure([]) for _ in measures]
    turns = list(zip(figures, measures, strict=True))
    for _ in range(rounds):
        for figure, measure in turns:
            figure.rounds.append(measure())
        turns.reverse()
    return figures


def in_turn(rounds: int, npuc: Measure, peer: Measure) -> tuple[Figure, Figure]:
    ours, theirs = in_rotation(rounds, npuc, peer)
    return ours, theirs
