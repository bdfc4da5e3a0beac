"""The com.microsoft operators, in models that ONNX Runtime's own optimisers and quantizers wrote, and in the
options that those leave out. ONNX Runtime, running the same model as it is written, is the witness."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from support import microsoft_cases
from support.commands import run_once
from support.importer import assert_matches_onnxruntime, assert_outputs, evaluate, import_model
from support.onnx_models import Model, random_array, run_onnxruntime

LEVEL = onnxruntime.GraphOptimizationLevel
HIDDEN, HEADS, LENGTH = 32, 4, 6
UNSIGNED = {"weight_type": quantization.QuantType.QUInt8}  # With int8, ONNX Runtime's sums can saturate.


def optimise(source, level=LEVEL.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(result := source.with_stem(source.stem + "-optimised"))
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return result


def assert_runs(path, feeds, operators, tolerance=2e-5):
    assert set(operators.split()) <= {node.op_type for node in onnx.load(path).graph.node}
    assert_outputs(evaluate(path, list(feeds.values())), run_onnxruntime(path, feeds), tolerance, tolerance)


def weights(model, *shape):
    return model.constant(random_array(model.rng, shape) / np.float32(shape[0] ** 0.5))


def linear(model, x, inputs, outputs):
    return model.node(
        "Add", model.node("MatMul", x, weights(model, inputs, outputs)), weights(model, outputs)
    )


def gelu(model, x):
    gate = model.node("Add", model.node("Erf", model.node("Div", x, 2**0.5)), 1.0)
    return model.node("Mul", model.node("Mul", x, gate), 0.5)


def normalize(model, x):
    return model.node(
        "LayerNormalization", x, weights(model, HIDDEN), weights(model, HIDDEN), epsilon=1e-5, axis=-1
    )


def encoder(path):
    """One layer of BERT, as PyTorch exports it."""
    model = Model(17)
    node = model.node
    words = model.input([2, LENGTH], np.int64, "words", model.rng.integers(0, 50, [2, LENGTH]))
    segments = model.input([2, LENGTH], np.int64, "segments", model.rng.integers(0, 2, [2, LENGTH]))
    mask = model.input([2, LENGTH], np.int64, "mask", np.arange(LENGTH) < [[LENGTH], [4]])
    length = node("Unsqueeze", node("Gather", node("Shape", words), 1), [0])
    positions = node("Slice", np.arange(16)[None], [0], length, [1], [1])
    x = node(
        "Add",
        node("Gather", weights(model, 50, HIDDEN), words),
        node("Gather", weights(model, 2, HIDDEN), segments),
    )
    x = normalize(model, node("Add", x, node("Gather", weights(model, 16, HIDDEN), positions)))

    def heads(*perm):
        split = node("Reshape", linear(model, x, HIDDEN, HIDDEN), [0, 0, HEADS, HIDDEN // HEADS])
        return node("Transpose", split, perm=perm)

    visible = node("Cast", node("Unsqueeze", node("Unsqueeze", mask, [1]), [2]), to=onnx.TensorProto.FLOAT)
    scores = node("Div", node("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1)), (HIDDEN / HEADS) ** 0.5)
    scores = node("Softmax", node("Add", scores, node("Mul", node("Sub", 1.0, visible), -10000.0)), axis=3)
    mixed = node("Transpose", node("MatMul", scores, heads(0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = normalize(
        model, node("Add", linear(model, node("Reshape", mixed, [0, 0, HIDDEN]), HIDDEN, HIDDEN), x)
    )
    y = linear(model, gelu(model, linear(model, x, HIDDEN, 64)), 64, HIDDEN)
    return model.save(path, normalize(model, node("Add", y, x))), model.feeds


def fuse_transformer(source, multi_head=False):
    options = optimizer.FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    fused = optimizer.optimize_model(str(source), "bert", HEADS, HIDDEN, options, opt_level=0)
    fused.save_model_to_file(str(result := source.with_stem("fused")))
    return result


def test_what_the_transformer_optimiser_and_then_the_quantizer_write(tmp_path):
    source, feeds = encoder(tmp_path / "model.onnx")
    assert_runs(fuse_transformer(source, multi_head=True), feeds, "MultiHeadAttention")
    fused = fuse_transformer(source)
    assert_runs(fused, feeds, "Attention EmbedLayerNormalization SkipLayerNormalization BiasGelu")
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(
        fused, quantized := tmp_path / "quantized.onnx", extra_options=options, **UNSIGNED
    )
    assert_runs(optimise(quantized), feeds, "QAttention QEmbedLayerNormalization DynamicQuantizeMatMul")


def test_what_the_float16_converter_writes(tmp_path):
    """Outputs reach about 1, where a float16 has steps of 2^-10, and a dozen operators each round once."""
    source, feeds = encoder(tmp_path / "model.onnx")
    for path in (source, fuse_transformer(source)):
        halved = float16.convert_float_to_float16(onnx.load(path), keep_io_types=True)
        assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in halved.graph.initializer}
        onnx.save(halved, tmp_path / "halved.onnx")
        actual = run_once(tmp_path, tmp_path / "halved.onnx", feeds.values(), "--target", "cpu")
        assert_outputs(actual, run_onnxruntime(source, feeds), atol=6 * 2**-10)


def test_attention_counts_its_products(tmp_path):
    lines = import_model(
        fuse_transformer(encoder(tmp_path / "model.onnx")[0]), "--sources"
    ).stdout.splitlines()
    (ops,) = (int(line.split("\t")[2]) for line in lines if line.split("\t")[1] == "Attention")
    rows = 2 * LENGTH
    assert ops == 2 * rows * (3 * HIDDEN * HIDDEN + 2 * LENGTH * HIDDEN + 36 * HEADS * LENGTH + HIDDEN)


def test_what_a_session_writes(tmp_path):
    model = Model(17)
    node = model.node
    image, rows, x = model.input([1, 3, 6, 6]), model.input([5, 8]), model.input([2, 3, 8])
    activations = [
        ("Relu", [], {}),
        ("Clip", [-0.1, 0.4], {}),
        ("HardSigmoid", [], {"alpha": 0.3}),
        ("Tanh", [], {}),
    ]
    outputs = [
        node(op, node("Conv", image, weights(model, 4, 3, 3, 3)), *more, **a) for op, more, a in activations
    ]
    activations = [
        ("LeakyRelu", {"alpha": 0.2}),
        ("Selu", {"gamma": 2.0}),
        ("Elu", {}),
        ("Softsign", {}),
        ("Softplus", {}),
    ]
    outputs += [
        node(op, node("Gemm", rows, weights(model, 8, 4), weights(model, 4)), **a) for op, a in activations
    ]
    root = node("Sqrt", node("Add", node("ReduceMean", node("Pow", x, 2.0), axes=[-1]), 1e-3))
    cubic = node("Add", x, node("Mul", node("Pow", x, 3.0), 0.044715))
    outputs += [
        node("Mul", node("MatMul", x, node("Transpose", x, perm=[0, 2, 1])), 0.25),
        node("Mul", x, node("Sigmoid", node("Mul", x, 1.5))),
        node("Mul", node("Div", x, root), weights(model, 8)),
        node(
            "Mul", node("Mul", x, 0.5), node("Add", node("Tanh", node("Mul", cubic, (2 / np.pi) ** 0.5)), 1.0)
        ),
        gelu(model, x),
    ]
    optimised = optimise(model.save(tmp_path / "model.onnx", *(node("Neg", y) for y in outputs)))
    assert_runs(
        optimised,
        model.feeds,
        "FusedConv FusedGemm FusedMatMul QuickGelu SimplifiedLayerNormalization FastGelu Gelu",
    )


def test_what_the_layout_optimiser_writes(tmp_path):
    model = Model()
    grid = (0.05, np.uint8(120))
    filters = random_array(model.rng, [4, 3, 3, 3], np.uint8), 0.002, np.uint8(128)
    x = model.node("QLinearConv", model.input([1, 3, 8, 9], np.uint8), *grid, *filters, *grid)
    y = model.node("MaxPool", x, kernel_shape=[2, 3], strides=[2, 1], pads=[0, 1, 0, 0])
    optimised = optimise(model.save(tmp_path / "model.onnx", y), LEVEL.ORT_ENABLE_ALL)
    assert_runs(optimised, model.feeds, "NhwcMaxPool QLinearConv", tolerance=1)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm(tmp_path, per_channel):
    model = Model(17)
    parameters = weights(model, 2, 20, 3), weights(model, 2, 20, 5), weights(model, 2, 40)
    outputs = model.node(
        "LSTM", model.input([4, 2, 3]), *parameters, hidden_size=5, direction="bidirectional", outputs=3
    )
    source, quantized = model.save(tmp_path / "model.onnx", *outputs), tmp_path / "quantized.onnx"
    # Its weights are always int8, so only a reduced range keeps ONNX Runtime's sums from saturating.
    quantization.quantize_dynamic(source, quantized, per_channel=per_channel, reduce_range=True)
    assert_runs(quantized, model.feeds, "DynamicQuantizeLSTM")


@pytest.mark.parametrize(("bits", "symmetric"), [(4, True), (4, False), (8, False), (2, False)])
def test_weights_in_blocks(tmp_path, bits, symmetric):
    model = Model()
    x = model.node(
        "Gather", weights(model, 20, 48), model.input([2, 3], np.int64, sample=[1, 19, 0, -2, 7, 7])
    )
    proto = model.build(model.node("MatMul", x, weights(model, 48, 5)))
    kinds = ("MatMul", "Gather") if bits == 4 else ("MatMul",)
    quantizer = MatMulNBitsQuantizer(
        proto, bits=bits, block_size=16, is_symmetric=symmetric, op_types_to_quantize=kinds
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path := tmp_path / "quantized.onnx"))
    assert_runs(path, model.feeds, "MatMulNBits" + " GatherBlockQuantized" * (bits == 4))


@pytest.mark.parametrize("case", microsoft_cases.CASES, ids=lambda case: case[0])
def test_options(case):
    model, outputs = microsoft_cases.build(*case)
    assert_matches_onnxruntime(model, *outputs)
