"""The cycle model against Vela's own estimates, on Vela's streams. Run with -s to see the figures."""

import json
import re

import numpy as np
import pytest

from bench import vela
from support import CORPUS, needs_corpus, tflite_models, tool


def estimates(model, configuration, optimise="Performance"):
    """Returns our figures and what Vela printed."""
    path = vela.compile_model(model, configuration, optimise, ["--verbose-cycle-estimate"])
    return json.loads(tool("ethos_analyse", "estimate", path).stdout), path.with_suffix(".log").read_text()


def ratio(model, configuration, optimise="Performance"):
    ours, log = estimates(model, configuration, optimise)
    return ours["cycles"] / int(re.search(r"Total cycles +(\d+)", log)[1])


def require_agreement(groups):
    for name, ratios in groups.items():
        error = np.mean(np.abs(np.subtract(ratios, 1)))
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {len(ratios)} streams, mean error {error:.1%}, ratio {spread}")
        assert error < 0.15, name
        assert min(ratios) > 0.5 and max(ratios) < 2, name


def test_generated_networks():
    models = [
        tflite_models.generate(name) for name in ("cascade-int8", "residual_network-int8", "cascade-int16")
    ]
    require_agreement(
        {
            family: [ratio(model, name) for name in vela.CONFIGURATIONS if family in name for model in models]
            for family in ("u55", "u65")
        }
    )


@pytest.mark.parametrize("name", ["conv_3_inputs-int8", "depthwise_stride_2-int8", "fully_connected-int8"])
def test_counts_the_same_macs(name):
    ours, log = estimates(tflite_models.generate(name), "ethos-u55-128")
    assert ours["macs"] == int(re.search(r"Neural network macs +(\d+)", log)[1])


@pytest.mark.slow
@needs_corpus
def test_trained_networks():
    paths = sorted(CORPUS.glob("tflite/*.tflite"))
    require_agreement(
        {
            f"{family} {optimise}": [
                ratio(path, name, optimise)
                for name in vela.CONFIGURATIONS
                if family in name
                for path in paths
            ]
            for family in ("u55", "u65")
            for optimise in ("Performance", "Size")
        }
    )
