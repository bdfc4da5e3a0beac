"""Where the build, the corpus and the built models are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


class BenchError(Exception):
    """Something is missing or failed. The message says what, and what to do."""


def npuc() -> Path:
    return _built("bin/npuc")


def code_generator() -> Path:
    return _built("libexec/npuc/npuc-codegen")


def provider() -> Path:
    return _built("lib/libonnxruntime_ep_npuc.so")


def _built(name: str) -> Path:
    program = Path(os.environ.get("NPUC_BUILD") or ROOT / "build").resolve() / name
    if not program.exists():
        raise BenchError(f"{program} does not exist; build it, or set NPUC_BUILD to the build folder")
    return program


def corpus(name: str) -> Path:
    if not os.environ.get("NPUC_CORPUS"):
        raise BenchError(f"NPUC_CORPUS is not set; set it to the folder that holds {name}")
    path = Path(os.environ["NPUC_CORPUS"]).resolve() / name
    if not path.exists():
        raise BenchError(f"{path} does not exist; check NPUC_CORPUS")
    return path


def model_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npuc" / "models"
