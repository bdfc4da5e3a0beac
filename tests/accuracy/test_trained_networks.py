"""Trained networks keep their accuracy on labelled data, compiled and run by the `npuc` command."""

import json

import numpy as np
import onnxruntime
import pytest

from bench import imagenet, models
from support import CORPUS, needs_corpus, npuc

pytestmark = [needs_corpus, pytest.mark.release_only]

NETWORKS = [
    pytest.param(models.mobilenetv2, id="mobilenetv2"),
    pytest.param(models.resnet50, id="resnet50", marks=pytest.mark.slow),
]

# What LiteRT scores with the .tflite that the keyword model is the twin of.
KEYWORD_TOP1_PERCENT = 90.2


def write_samples(folder, tensors):
    paths = []
    for number, tensor in enumerate(tensors):
        paths.append(folder / f"{number}.npy")
        np.save(paths[-1], tensor)
    return paths


def npuc_classes(model, target, samples, folder):
    npuc("run", model, "--target", target, "--input", samples[0].parent, "--output", folder, "--threads", 1)
    return [np.load(folder / f"output_{number}_0.npy").argmax() for number in range(len(samples))]


def onnx_runtime_classes(model, samples):
    """On x86 without VNNI the default u8s8 kernels saturate 16-bit sums, which costs MobileNetV2 7 points.

    Turning optimisations off does not help a QOperator model. This setting selects kernels that are exact.
    """
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return [session.run(None, {name: np.load(sample)})[0].argmax() for sample in samples]


def top1_percent(classes, labels):
    return 100 * np.count_nonzero(np.equal(classes, labels)) / len(labels)


@pytest.fixture(scope="module")
def imagenet_samples(tmp_path_factory):
    pictures = imagenet.pictures()
    assert len(pictures) == 500
    samples = write_samples(tmp_path_factory.mktemp("imagenet"), (picture.tensor() for picture in pictures))
    yield samples, [picture.label for picture in pictures]
    # pytest would keep these 300 MB for each of its last three runs.
    for sample in samples:
        sample.unlink()


@pytest.mark.parametrize("network", NETWORKS)
def test_network_is_one_npu_subgraph(network):
    report = json.loads(npuc("compile", network(), "--target", "imx93", "--json").stdout)
    assert [subgraph["device"] for subgraph in report["subgraphs"]].count("npu") == 1
    assert report["ops"]["offloaded"] >= 0.998 * report["ops"]["total"]


@pytest.mark.parametrize("network", NETWORKS)
def test_imagenet_top1_is_onnx_runtimes(network, imagenet_samples, tmp_path):
    samples, labels = imagenet_samples
    expected = top1_percent(onnx_runtime_classes(network(), samples), labels)
    assert expected > 75, (
        "the model or the pictures are wrong, so agreeing with the witness would prove little"
    )
    found = {
        target: top1_percent(npuc_classes(network(), target, samples, tmp_path / target), labels)
        for target in ("imx93", "cpu")
    }
    print(f"top-1: ONNX Runtime {expected}, npuc {found}")
    assert found == pytest.approx({"imx93": expected, "cpu": expected}, abs=1.5)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["imx93", "cpu"])
def test_resnet50_passes_verify(target, tmp_path):
    [sample] = write_samples(tmp_path, [imagenet.pictures()[1].tensor()])
    npuc("verify", models.resnet50(), "--target", target, "--input", sample)


@pytest.mark.parametrize("target", ["ethos-u55-128", "imx93", "cpu"])
def test_keyword_twin_keeps_its_top1(target, tmp_path):
    model = CORPUS / "onnx-twins" / "mlperf_kws_dscnn_int8.onnx"
    with np.load(CORPUS / "data" / "kws_mfcc_1000.npz") as data:
        samples, labels = write_samples(tmp_path, data["x"][:, np.newaxis]), data["y"]
    gate = ["--min-offload", 0 if target == "cpu" else 100]
    npuc("compile", model, "--target", target, *gate)
    found = top1_percent(npuc_classes(model, target, samples, tmp_path / "outputs"), labels)
    print(f"top-1: npuc {found}")
    assert found == pytest.approx(KEYWORD_TOP1_PERCENT, abs=0.5)
