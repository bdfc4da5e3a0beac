"""The README's example."""

import re
import sys

import pytest

from support import NPUC, ROOT, run_program


@pytest.mark.release_only
def test_the_digits_example(tmp_path):
    printed = run_program(
        sys.executable, ROOT / "examples/digits/run.py", "--npuc", NPUC, "--folder", tmp_path
    ).stdout
    ours, theirs = (float(figure) for figure in re.findall(r"Accuracy .*: ([\d.]+)%", printed))
    assert ours >= 97 and abs(ours - theirs) <= 0.5
    assert "Number of subgraphs offloaded by NPU: 2" in printed and "norm (LayerNormalization)" in printed
