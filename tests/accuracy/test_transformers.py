"""Trained transformers, float and quantized, give ONNX Runtime's results through the `npuc` command."""

import functools
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest

from bench import feeds, imagenet, transformers
from support import needs_corpus, npuc
from support.commands import compile_report, nodes_by_name, run_once, shape_flags
from support.onnx_models import open_session, run_onnxruntime, with_unsigned_weights

pytestmark = pytest.mark.slow

FLOAT_TOLERANCE = 1e-4  # as a share of the largest value of an output
SPREADS = 2  # how many times as far from ONNX Runtime a quantized result may be as its optimised self is
TARGETS = ["cpu", "imx93"]

VIT_PICTURES = range(1, 500, 50)  # None of these was used to calibrate.
DETR_PICTURES = [104, 141]  # a dog and a cat
COCO_CAT = 17


def pictured(name, *values):
    return pytest.param(*values, id=name, marks=needs_corpus)


def npuc_outputs(model, target, samples, folder):
    """Each output, with the samples joined along its batch axis."""
    options = ["--target", target, "--threads", 1, *shape_flags(samples[0])]
    return join(run_once(folder, model, feed.values(), *options) for feed in samples)


def join(results):
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def witnesses(path, samples):
    """ONNX Runtime's outputs with every node run as it is written, and with its optimisations.

    The setting and the unsigned weights avoid the kernels that saturate on x86 without VNNI.
    """
    model = with_unsigned_weights(onnx.load(path))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    optimised = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return [join(session.run(None, feed) for feed in samples) for session in (open_session(model), optimised)]


def assert_within_spread(found, written, optimised):
    for ours, reference, other in zip(found, written, optimised, strict=True):
        distance, spread = (np.linalg.norm(x - reference) / np.linalg.norm(reference) for x in (ours, other))
        print(f"relative distance {distance:.4f}; between ONNX Runtime's levels {spread:.4f}")
        assert ours.shape == reference.shape
        assert distance <= SPREADS * spread < 0.5


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        pictured("vit-dynamo", transformers.vit_float, transformers.vit_feed),
        pictured("vit-torchscript", partial(transformers.vit_float, "torchscript"), transformers.vit_feed),
        pictured("detr-dynamo", transformers.detr_float, transformers.detr_feed),
        pictured("detr-torchscript", partial(transformers.detr_float, "torchscript"), transformers.detr_feed),
        pytest.param(transformers.minilm_float, transformers.minilm_feed, id="minilm"),
    ],
)
def test_float_outputs(model, feed, tmp_path):
    found = npuc_outputs(model(), "cpu", [feed()], tmp_path)
    for ours, expected in zip(found, run_onnxruntime(model(), feed()), strict=True):
        error = np.abs(ours - expected).max() / np.abs(expected).max()
        print(f"greatest error, as a share of the greatest value: {error:.1e}")
        assert ours.shape == expected.shape and error <= FLOAT_TOLERANCE


@functools.cache
def vit_case():
    samples = [transformers.vit_feed(index) for index in VIT_PICTURES]
    return samples, *witnesses(transformers.vit(), samples)


@needs_corpus
@pytest.mark.parametrize("target", TARGETS)
def test_quantized_vit_classifies_as_onnx_runtime(target, tmp_path):
    samples, written, optimised = vit_case()
    found = npuc_outputs(transformers.vit(), target, samples, tmp_path)
    labels = [imagenet.pictures()[index].label for index in VIT_PICTURES]
    ours, *theirs = (np.count_nonzero(logits.argmax(1) == labels) for [logits] in (found, written, optimised))
    print(f"right of {len(labels)}: npuc {ours}, ONNX Runtime {theirs}")
    assert_within_spread(found, written, optimised)
    assert min(theirs) >= 0.7 * len(labels), "agreeing with so poor a witness would prove little"
    assert ours >= min(theirs) - 1


@functools.cache
def detr_case():
    samples = [transformers.detr_feed(index) for index in DETR_PICTURES]
    return samples, *witnesses(transformers.detr(), samples)


def detections(logits, boxes, least_score):
    """The (picture, class) and box of each query that is so sure. The last class is "no object"."""
    odds = np.exp(logits - logits.max(2, keepdims=True))
    scores = (odds / odds.sum(2, keepdims=True))[..., :-1]
    return [
        ((picture, kind), boxes[picture, query]) for picture, query, kind in np.argwhere(scores > least_score)
    ]


def overlap(a, b):
    """Intersection over union, of boxes that are a centre and a size."""
    sides = np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2) - np.maximum(
        a[:2] - a[2:] / 2, b[:2] - b[2:] / 2
    )
    shared = sides.clip(0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


@needs_corpus
@pytest.mark.parametrize("target", TARGETS)
def test_quantized_detr_detects_as_onnx_runtime(target, tmp_path):
    """What one side finds with a score over 0.9, the other finds in the same place with over 0.5."""
    samples, written, optimised = detr_case()
    found = npuc_outputs(transformers.detr(), target, samples, tmp_path)
    assert_within_spread(found, written, optimised)
    assert (1, COCO_CAT) in dict(detections(*written, 0.9)), "the witness sees nothing to compare"
    for one, other in (written, found), (found, written):
        for what, box in detections(*one, 0.9):
            best = max((overlap(box, at) for same, at in detections(*other, 0.5) if same == what), default=0)
            print(f"picture {what[0]}, class {what[1]}: the boxes overlap by {best:.3f}")
            assert best >= 0.9


@pytest.mark.parametrize("model", [transformers.minilm, transformers.minilm_published])
def test_dynamic_minilm_embeds_as_onnx_runtime(model, tmp_path):
    samples = [transformers.minilm_feed()]
    found = npuc_outputs(model(), "cpu", samples, tmp_path)
    assert_within_spread(found, *witnesses(model(), samples))


@pytest.mark.parametrize(
    ("model", "feed", "target"),
    [
        *(pictured(f"vit-{to}", transformers.vit, partial(transformers.vit_feed, 1), to) for to in TARGETS),
        *(
            pictured(f"detr-{to}", transformers.detr, partial(transformers.detr_feed, 1), to)
            for to in TARGETS
        ),
        pytest.param(transformers.minilm, transformers.minilm_feed, "cpu", id="minilm"),
        pytest.param(transformers.minilm_published, transformers.minilm_feed, "cpu", id="minilm-published"),
    ],
)
def test_quantized_model_passes_verify(model, feed, target, tmp_path):
    inputs = feeds.save(feed(), tmp_path)
    npuc("verify", model(), "--target", target, "--threads", 1, *shape_flags(feed()), "--input", *inputs)


def layers_with_weights(path):
    """The names of the convolutions and matrix products whose second operand depends on no input."""
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        if constants.issuperset(filter(None, node.input)):
            constants.update(node.output)
        elif node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in constants:
            yield node.name


@needs_corpus
@pytest.mark.parametrize(
    ("model", "layers"),
    [
        # The patches, six layers in each of 12 blocks, and the classifier.
        (transformers.vit, 1 + 12 * 6 + 1),
        # ResNet-50 and its projection, 6 encoder and 6 decoder blocks, and the two heads. The first decoder
        # block starts from zeros, so its self-attention and the query after it are constants.
        (transformers.detr, 53 + 1 + 6 * 6 + 6 * 10 - 5 + 4),
    ],
)
def test_convolutions_and_linear_layers_are_offloaded(model, layers):
    report = compile_report(model(), target="imx93")
    nodes = nodes_by_name(report)
    assert [nodes[name]["device"] for name in layers_with_weights(model())] == ["npu"] * layers
    assert report["check"]["violations"] == 0
    print(f"{report['ops']['offloaded'] / report['ops']['total']:.1%} of the OPs are offloaded")
