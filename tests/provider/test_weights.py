"""npuc compiles the weights in the model's file. No other way of giving them may yield a wrong answer."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import npuc
from support.onnx_models import Model
from support.provider import NAME, Case, convolution, in_python, open_session, owners, session_options

pytestmark = in_python


def scaling(path, count=64, negated=False):
    """x * gain, where the gain is 2. ONNX Runtime folds a negated one into a constant of another name."""
    model = Model()
    gain = model.constant(np.full(count, 2, np.float32))
    y = model.node("Mul", model.input([count], name="x"), model.node("Neg", gain) if negated else gain)
    return Case(path, model, [y], 0), gain


@pytest.mark.parametrize(
    ("way", "negated"), [("shared", False), ("external", False), ("external", True), ("no file", False)]
)
def test_a_weight_that_the_options_replace_leaves_the_model_to_onnx_runtime(tmp_path, capfd, way, negated):
    case, gain = scaling(tmp_path / "model.onnx", negated=negated)
    if way != "shared":
        onnx.save(case.proto, case.path, save_as_external_data=True, location="w.bin", size_threshold=0)
    if way == "no file":
        (tmp_path / "w.bin").unlink()
    fives = np.full(64, 5, np.float32)
    value = ort.OrtValue.ortvalue_from_numpy(fives)

    def open_with(**provider_options):
        options = session_options()
        if way == "shared":
            options.add_initializer(gain, value)
        else:
            options.add_external_initializers([gain], [value])
        return ort.InferenceSession(case.path, options, [NAME], [provider_options])

    npuc.register()
    session = open_with()
    expected = case.feeds["x"] * (-fives if negated else fives)
    np.testing.assert_array_equal(session.run(None, case.feeds)[0], expected)
    assert owners(session) == {"CPUExecutionProvider"}
    message = f"the session options replace its initializer '{gain}'"
    assert f"the whole model runs in ONNX Runtime: {message}" in capfd.readouterr().err
    with pytest.raises(Exception, match=message):
        open_with(min_offload=1)


@pytest.mark.parametrize("count", [2, 10_000])
def test_a_fed_weight_that_changes_in_place_is_an_error(tmp_path, count):
    case, gain = scaling(tmp_path / "model.onnx", count)
    case.proto.graph.input.append(onnx.helper.make_tensor_value_info(gain, onnx.TensorProto.FLOAT, [count]))
    session = open_session(case.proto.SerializeToString())
    feeds = {**case.feeds, gain: np.full(count, 2, np.float32)}
    case.check(session, feeds)
    feeds[gain][-1] = 3
    with pytest.raises(Exception, match=f"'{gain}' has an initializer, which is compiled in"):
        session.run(None, feeds)
    case.check(session)


@pytest.mark.parametrize("truncates", [False, True])
def test_a_later_shape_is_compiled_from_the_external_data_as_it_was(tmp_path, truncates):
    case = convolution(tmp_path / "model.onnx", {0: "n"})
    onnx.save(
        onnx.load(case.path), case.path, save_as_external_data=True, location="w.bin", size_threshold=100
    )
    session = open_session(case.path)
    data = tmp_path / "w.bin"
    data.write_bytes(bytes(0 if truncates else data.stat().st_size))
    case.check(session)
