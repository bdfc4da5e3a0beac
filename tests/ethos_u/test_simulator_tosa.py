"""The simulator's proof on TOSA models: what Vela makes of them must give numpy's results, bit for bit."""

import pytest

from support.tosa_cases import CASES
from support.vela_proof import BUILDS, ONE_BUILD, compile_builds, differences, simulate


@pytest.mark.parametrize("name", CASES)
def test_tosa_model(name, tmp_path):
    model, samples = CASES[name]()
    # These only vary the output stage of convolutions that the other cases run on every configuration.
    runs, cpu_kinds = compile_builds(model, ONE_BUILD if name.startswith("convolution_output") else BUILDS)
    assert runs and not cpu_kinds
    simulate(runs, samples, tmp_path)
    for run in runs:
        assert not differences(run, samples).any(), run.build
