"""Runs AMD Quark itself, from an environment that is made on first use under the user's cache folder.

Quark imports PyTorch. PyPI's build brings gigabytes of CUDA libraries, so conda-forge's CPU build is used.
On its first import Quark compiles its operators for ONNX Runtime, which takes g++ and some minutes.
"""

import fcntl
import os
import shutil
from pathlib import Path

import pytest

from support import ROOT, run_program

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npuc-tests"
ENVIRONMENT = CACHE / "quark"
PYTHON = ENVIRONMENT / "bin" / "python"
CONDA_PACKAGES = ["python=3.11", "pytorch-cpu=2.13", "pip"]
REQUIREMENTS = ROOT / "tests" / "quark" / "requirements.txt"


def _install():
    stamp, wanted = ENVIRONMENT / "installed.txt", REQUIREMENTS.read_text()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if not PYTHON.exists():
        installer = shutil.which("micromamba") or shutil.which("conda")
        if installer is None:
            pytest.skip("installing Quark needs micromamba or conda")
        run_program(installer, "create", "-y", "-q", "-p", ENVIRONMENT, "-c", "conda-forge", *CONDA_PACKAGES)
    run_program(PYTHON, "-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS)
    stamp.write_text(wanted)


def python(*arguments, **options):
    """Runs the Python that has Quark. One runs at a time, because it takes much memory."""
    variables = {
        **os.environ,
        "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(ENVIRONMENT / "lib"),  # PyTorch needs a newer libstdc++ than Debian's.
    }
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "quark.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install()
        return run_program(PYTHON, "-I", *arguments, env=variables, **options)


def quantize(model, samples, folder, *recipes):
    """Calibrates on a .npy of stacked inputs. For each recipe it writes folder/<recipe>.onnx, and as
    folder/<recipe>.npz what ONNX Runtime computes with Quark's operators from the first input."""
    python(ROOT / "tests" / "quark" / "drive_quark.py", model, samples, *recipes, cwd=folder)
