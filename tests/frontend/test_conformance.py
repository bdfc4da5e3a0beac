"""ONNX's own tests of its operators: each passes or is refused as unsupported; none gets a wrong answer."""

import re

import onnx
from onnx import numpy_helper

from support import ROOT
from support.importer import (
    ONNX_TESTS,
    UNSUPPORTED,
    Refused,
    assert_outputs,
    evaluate,
    import_model,
    table_names,
)
from support.onnx_models import run_onnxruntime

SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
LEAST_PASSING = 1200

# Here ONNX Runtime differs from the stored answers, and is the witness instead: the first ones wrap where
# QLinearMatMul must saturate, and the last aligns its corner with a length that is not a whole number.
DISPUTED = re.compile(r"qlinearmatmul_.D_int8|resize_downsample_scales_linear_align_corners")


def load_tensors(folder, kind, count):
    paths = [folder / "test_data_set_0" / f"{kind}_{index}.pb" for index in range(count)]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def with_float32_scales(model, inputs):
    """ONNX Runtime has no QLinearMatMul for float16 scales."""
    for value in model.graph.input:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model, [x.astype("float32") if x.dtype == "float16" else x for x in inputs]


def run_case(folder):
    """The tests feed shapes and axes at run time; those that must be static are made initializers."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    fed = [value for value in graph.input if value.name not in weights]
    if not all(value.type.HasField("tensor_type") for value in [*fed, *graph.output]):
        import_model(model)
        raise AssertionError("accepted a value that is not a tensor")
    inputs = load_tensors(folder, "input", len(fed))
    for kept in dict.fromkeys([len(fed), min(len(fed), 1), 0]):
        while len(inputs) > kept:
            graph.initializer.append(numpy_helper.from_array(inputs.pop(), fed[len(inputs)].name))
        shapes = [
            f"{value.name}={'x'.join(map(str, x.shape))}" for value, x in zip(fed, inputs, strict=False)
        ]
        try:
            actual = evaluate(model, inputs, shapes[:8])
            break
        except Refused as refusal:
            if kept == 0 or "must be a constant" not in str(refusal):
                raise
    expected = load_tensors(folder, "output", len(graph.output))
    if DISPUTED.search(folder.name):
        expected = run_onnxruntime(*with_float32_scales(model, inputs))
    # These are the tolerances of ONNX's own runner.
    assert_outputs(actual, expected, rtol=2**-6 if expected[0].dtype.name == "bfloat16" else 1e-3, atol=1e-7)
    return {node.op_type for node in graph.node}


def test_onnx_backend_tests():
    passed, faults, covered = 0, {}, set()
    for folder in (folder for suite in SUITES for folder in sorted((ONNX_TESTS / suite).iterdir())):
        try:
            covered |= run_case(folder)
            passed += 1
        except Refused as refusal:
            if refusal.status != UNSUPPORTED:
                faults[folder.name] = str(refusal)
        except AssertionError as error:
            faults[folder.name] = str(error)
    print(f"{passed} passed")
    assert not faults, "\n".join(f"{name}: {text[:400]}" for name, text in faults.items())
    assert passed >= LEAST_PASSING
    assert set(table_names("standard")) - covered == set()


def test_the_tables_are_sorted_and_documented():
    documented = re.findall(r"\w+", (ROOT / "docs" / "models.md").read_text())
    for names in map(table_names, ["standard", "microsoft", "quark", "vai"]):
        assert names == sorted(set(names)) != []
        assert set(names) - set(documented) == set()
