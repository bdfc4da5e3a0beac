"""Trains the digits model, compiles it with npuc, runs the test images, and prints the accuracy."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

import train


def npuc(program: Path, *arguments: object) -> None:
    command = [str(program), *map(str, arguments)]
    print("\n$", *command, flush=True)
    if (status := subprocess.run(command).returncode) != 0:
        sys.exit(status)


def report(name: str, scores: train.Array, labels: train.Labels) -> None:
    right = int((scores.argmax(axis=1) == labels).sum())
    print(f"Accuracy {name}: {100 * right / len(labels):.1f}% ({right} of {len(labels)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npuc", type=Path, default=Path("npuc"), help="the npuc program")
    parser.add_argument("--folder", type=Path, default=Path("digits"), help="where the files go")
    parser.add_argument("--target", default="imx93")
    arguments = parser.parse_args()
    model, inputs, outputs = (arguments.folder / name for name in ("digits.onnx", "inputs", "outputs"))

    print("Training and quantizing the digits model", flush=True)
    images, test_images, labels, test_labels = train.load_split()
    inputs.mkdir(parents=True, exist_ok=True)
    train.quantize(train.train(images, labels), images, model)
    for index, image in enumerate(test_images):
        np.save(inputs / f"image_{index}.npy", image)

    options = [
        "--target",
        arguments.target,
        "--cache-dir",
        arguments.folder / "cache",
        "--cache-key",
        "digits",
    ]
    npuc(arguments.npuc, "compile", model, *options)
    npuc(arguments.npuc, "run", model, *options, "--input", inputs, "--output", outputs)

    print()
    scores = [np.load(outputs / f"output_{index}_0.npy") for index in range(len(test_images))]
    report(f"with npuc for {arguments.target}", np.concatenate(scores), test_labels)
    report("in ONNX Runtime", train.predict(onnx.load(model), test_images), test_labels)


if __name__ == "__main__":
    main()
