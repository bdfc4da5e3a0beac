"""The .tflite models that npuc and Vela are compared on. The two generated ones are built on first use.

`python -m bench.tflite_models` prints the paths of all.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench import imagenet, models, places, tflite_resnet, tflite_yolo

CALIBRATION_STEP = 125  # Four pictures.


def resnet50() -> Path:
    def write(path: Path) -> None:
        pictures = np.concatenate([picture.tensor() for picture in imagenet.pictures()[::CALIBRATION_STEP]])
        path.write_bytes(tflite_resnet.build(models.resnet50_weights(), pictures.transpose(0, 2, 3, 1)))

    return models.cached("resnet50_int8.tflite", write)


def yolov8n() -> Path:
    return models.cached("yolov8n_320_int8.tflite", lambda path: path.write_bytes(tflite_yolo.build(320)))


def by_name() -> dict[str, Callable[[], Path]]:
    names = sorted(path.stem for path in places.corpus("tflite").glob("*.tflite"))
    found = {name: partial(places.corpus, f"tflite/{name}.tflite") for name in names}
    return {**found, "resnet50_int8": resnet50, "yolov8n_320_int8": yolov8n}


if __name__ == "__main__":
    print(*(path() for path in by_name().values()), sep="\n")
