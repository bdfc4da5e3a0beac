"""Files stored with an earlier release still open. Add one for each new format, and never remake one."""

from pathlib import Path

import numpy as np

from support import npuc
from support.commands import run_once

STORED = Path(__file__).parent / "stored"


def test_artifact_format_1(tmp_path):
    """Compiled for imx93 from an int8 Add whose scales make it a + 2 b."""
    a, b = np.arange(-20, 20, dtype=np.int8).reshape(1, 40), np.full([1, 40], 7, np.int8)
    (result,) = run_once(tmp_path, STORED / "format-1.npuc", [a, b])
    np.testing.assert_array_equal(result, a + 2 * b)
    npuc("export", STORED / "format-1.npuc", "--format", "tflite", "-o", tmp_path / "m.tflite")


def test_target_format_1():
    assert npuc("targets", STORED / "format-1.xml", "--xml").stdout == (STORED / "format-1.xml").read_text()
