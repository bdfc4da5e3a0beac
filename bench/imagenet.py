"""The corpus's 500 labelled ImageNet pictures, prepared as both networks expect them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bench import places

SHAPE = (1, 3, 224, 224)
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@dataclass(frozen=True)
class Picture:
    path: Path
    label: int

    def tensor(
        self, size: tuple[int, int] = SHAPE[2:], mean: ArrayLike = MEAN, deviation: ArrayLike = DEVIATION
    ) -> NDArray[np.float32]:
        """Normalised RGB in NCHW, of this height and width. The files are already cropped to 224x224."""
        with Image.open(self.path) as image:
            pixels = np.asarray(image.convert("RGB").resize((size[1], size[0])), np.float32)
        normalised = (pixels / 255 - np.asarray(mean)) / np.asarray(deviation)
        return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def pictures() -> list[Picture]:
    folder = places.corpus("data/imagenet_500")
    rows = [line.split() for line in (folder / "labels.txt").read_text().splitlines()]
    return [Picture(folder / name, int(label)) for name, label, *_ in rows]
