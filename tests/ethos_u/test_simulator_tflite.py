"""The simulator's proof: what Vela makes of a model must give LiteRT's reference results, bit for bit.

Every model is compiled for all six configurations, for speed and for size; for the corpus's, all but two of
those builds are in the slow tier. Every stream must also pass the static checker. docs/simulator.md gives the
cause of each exception named here.
"""

import numpy as np
import pytest

from bench import vela
from support import corpus_files, tflite_models
from support.litert_witness import in_fixed_point, litert_samples, repaired
from support.tflite_builder import pack_model, unpack_model
from support.tflite_variants import VARIANTS
from support.vela_proof import BUILDS, compile_builds, differences, simulate

SAMPLES = 4
TWO_BUILDS = [("ethos-u55-64", "Size"), ("ethos-u65-512", "Performance")]

USE_THE_BUILT_IN_UNIT = {"logistic-int16", "tanh-int16", "logistic_i2", "tanh_i2"}

# LiteRT scales FULLY_CONNECTED and MUL with more precision than Vela, and these models' outputs show it.
NEED_FIXED_POINT = {
    *("fc_i1", "fc_i2", "fc_u1", "mulab_i2", "muleq_i2", "mulrev_i2", "mlperf_ad01_int8", "rnnoise_int8"),
    *("fully_connected-uint8", "fully_connected_batch-uint8", "mul_constant-int8", "mul_constant-uint8"),
    *("fully_connected-int16", "fully_connected_batch-int16", "residual_network-int16", "mul-int16"),
    *("mul_larger_second-int16", "mul_equal_scales-int16"),
    *("mul_broadcast_first-int16", "mul_broadcast_channels-int16"),
}

# Vela marks the uint8 data as signed and clamps it to 0..127, so its stream turns larger values into 0.
MISCOMPILED_AS_SIGNED = {"transpose_u1"}


def find_differences(runs, samples, folder):
    simulate(runs, samples, folder)
    counts = {run.build: np.count_nonzero(differences(run, samples)) for run in runs}
    return {build: count for build, count in counts.items() if count}


def prove(name, model, folder, builds=BUILDS, options=()):
    """Returns LiteRT's samples and the simulator's runs, once they are found to agree."""
    runs, cpu_kinds = compile_builds(model, builds, options)
    assert runs, f"Vela left everything on the CPU: {cpu_kinds}"
    samples = litert_samples(in_fixed_point(model) if name in NEED_FIXED_POINT else model, SAMPLES)
    if name in USE_THE_BUILT_IN_UNIT:
        simulate(runs, samples, folder)
        for run in runs:
            assert run.verdict.startswith("unsupported:") and "built-in tanh and sigmoid" in run.verdict
        return samples, runs
    if name in MISCOMPILED_AS_SIGNED:
        for output in (sample[tensor] for sample in samples for tensor in runs[0].outputs):
            output[output > 127] = 0
    assert find_differences(runs, samples, folder) == {}
    return samples, runs


@pytest.mark.parametrize("name", tflite_models.NAMES)
def test_generated_model(name, tmp_path):
    samples, runs = prove(name, tflite_models.generate(name), tmp_path)
    outputs = np.concatenate([sample[runs[0].outputs[0]].ravel() for sample in samples])
    assert len(np.unique(outputs)) >= 30, "outputs that hardly vary are weak evidence"


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_of_operations(name, tmp_path):
    variants = VARIANTS[name]
    runs, samples = variants.compile(), litert_samples(in_fixed_point(variants.for_litert()), SAMPLES)
    for output in (output for run in runs for output in run.outputs):
        for sample in samples:
            sample[output] = variants.retyped(sample[output])
        assert len(np.unique([sample[output] for sample in samples])) >= 20, "weak evidence"
    assert find_differences(runs, samples, tmp_path) == {}


@pytest.mark.release_only
@pytest.mark.parametrize("path", corpus_files("tflite*/*.tflite"))
@pytest.mark.parametrize(
    "builds", [TWO_BUILDS, pytest.param(BUILDS, marks=pytest.mark.slow)], ids=["two", "all"]
)
def test_corpus_model(path, builds, tmp_path):
    prove(path.stem, repaired(path.read_bytes()), tmp_path, builds)


@pytest.mark.parametrize("path", corpus_files("tflite/*.tflite"))
@pytest.mark.release_only
def test_corpus_network_layer_by_layer(path, tmp_path):
    """A classifier's few, saturated outputs would hide most errors, so every tensor becomes an output."""
    model = unpack_model(repaired(path.read_bytes()))
    graph = model.subgraphs[0]
    graph.outputs = [index for operator in graph.operators for index in operator.outputs]
    contents = pack_model(model)
    runs, _ = compile_builds(contents, TWO_BUILDS)
    assert runs and find_differences(runs, litert_samples(in_fixed_point(contents), SAMPLES), tmp_path) == {}


@pytest.mark.parametrize(
    "kind", ["conv_dilated", "depthwise_stride_2", "add", "sub_larger_second", "max_pool_padded"]
)
def test_16_bit_zero_points(kind, tmp_path):
    """LiteRT takes none, so it gets the same real values without them."""
    plain, zero_point = tflite_models.generate(f"{kind}-int16"), -3000
    model = unpack_model(plain)
    for index in [*model.subgraphs[0].inputs, *model.subgraphs[0].outputs]:
        model.subgraphs[0].tensors[index].quantization.zeroPoint = [zero_point]

    small_samples = litert_samples(plain, SAMPLES)[1::2]
    assert all(abs(values).max() < 29000 for sample in small_samples for values in sample.values())
    samples = [{name: values + zero_point for name, values in sample.items()} for sample in small_samples]
    runs, cpu_kinds = compile_builds(pack_model(model))
    assert not cpu_kinds and find_differences(runs, samples, tmp_path) == {}


@pytest.mark.parametrize(
    "name", ["softmax_dominated-int8", "softmax-int16", "table_chain-int8", "mean-uint8"]
)
def test_streams_of_velas_older_compiler(name, tmp_path):
    """It writes other values to the registers, and its softmax adds beyond 32 bits."""
    prove(name, tflite_models.generate(name), tmp_path, TWO_BUILDS, ["--debug-force-legacy-core"])


def test_npu_parts_between_cpu_operators(tmp_path):
    model = tflite_models.generate("cascade-int8")
    _, runs = prove("cascade-int8", model, tmp_path, options=["--ignore-ops=MAX_POOL_2D"])
    assert {run.index for run in runs} == {0, 1}


def test_the_proof_notices_a_wrong_rounding_mode(tmp_path):
    model = tflite_models.generate("depthwise_3x3-int8")
    (run,), _ = compile_builds(model, [(vela.CONFIGURATIONS[0], "Performance")])
    double, natural = (np.uint32(0x0001_0114 | mode << 30).tobytes() for mode in (0, 2))  # OFM_PRECISION
    compiled = run.path.read_bytes()
    assert compiled.count(double) == 1
    run.path = tmp_path / "mutated.tflite"
    run.path.write_bytes(compiled.replace(double, natural))
    assert find_differences([run], litert_samples(model, SAMPLES), tmp_path)
