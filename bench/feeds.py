"""A model's inputs, by name. This imports little, so that a process whose memory is measured can use it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]


def save(feed: Feed, folder: Path) -> list[str]:
    """Returns a NAME=FILE for each input, as `npuc --input` takes them."""
    arguments = []
    for index, (name, array) in enumerate(feed.items()):
        np.save(folder / f"input_{index}.npy", array)
        arguments.append(f"{name}={folder}/input_{index}.npy")
    return arguments


def load(arguments: list[str]) -> Feed:
    return {name: np.load(path) for name, _, path in (argument.partition("=") for argument in arguments)}
