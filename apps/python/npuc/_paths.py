"""Finds the programs and libraries that belong to this package."""

import os
import sys
from pathlib import Path


def native_file(name: str) -> Path:
    """A file such as "lib/libnpuc.so", from the wheel, or from the build or install in NPUC_NATIVE_DIR."""
    chosen = os.environ.get("NPUC_NATIVE_DIR")
    # An editable install spreads the package over two folders.
    folders = [Path(folder, "_native") for folder in sys.modules["npuc"].__path__]
    paths = [folder.absolute() / name for folder in ([Path(chosen)] if chosen else folders)]
    for path in paths:
        if path.exists():
            return path
    raise FileNotFoundError(
        f"{paths[0]} is missing; install npuc with pip, or set NPUC_NATIVE_DIR to a build folder or a prefix"
    )
