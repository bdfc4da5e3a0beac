"""How a model is stored: the encodings of tensors, external data, and files that are damaged or foreign."""

import io
import os
import pickle
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.importer import BAD_INPUT, Refused, assert_outputs, evaluate, import_model
from support.onnx_models import Model, random_array

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"


def returning(tensor):
    """A model whose output is this initializer."""
    model = Model()
    model.initializers.append(tensor)
    return model.build_untyped(tensor.name)


def small_model():
    model = Model()
    return model, model.build(model.qdq(model.conv(model.qdq(model.input([1, 3, 6, 6])), 4, 3)))


def refusal(model):
    with pytest.raises(Refused) as caught:
        import_model(model)
    assert caught.value.status == BAD_INPUT
    return str(caught.value)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


NAMES = "float32 float64 float16 bfloat16 int4 uint4 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool"


@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("raw", [True, False])
def test_every_element_type(name, raw):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    values = [0, 1, 1, 0, 1] if name == "bool" else [-1.5, 0, 0.25, 3, 1024]
    if "int" in name:
        values = [ml_dtypes.iinfo(dtype).min, 0, 1, 5, ml_dtypes.iinfo(dtype).max]
    array = np.array(values, dtype)
    tensor = numpy_helper.from_array(array, "w")
    if not raw:
        tensor = helper.make_tensor("w", tensor.data_type, array.shape, array)
    assert tensor.HasField("raw_data") == raw
    assert_outputs(evaluate(returning(tensor), []), [array])


def test_floats_that_are_not_packed():
    values = np.float32([1, 2, 3])
    tensor = onnx.TensorProto(name="w", dims=[3], data_type=1).SerializeToString()
    tensor += b"\x25" + values[0].tobytes() + field(4, values[1:].tobytes())
    graph = field(5, tensor) + field(12, field(1, b"w"))
    assert_outputs(evaluate(field(7, graph), []), [values])


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


DENSE = np.float32([[0, 5, 0], [0, 0, 7]])


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_float": 1.5}, np.array(1.5, np.float32)),
        ({"value_int": -(2**40)}, np.array(-(2**40))),
        ({"value_floats": [1.0, 2.5]}, np.float32([1, 2.5])),
        ({"value_ints": [3, -4]}, np.int64([3, -4])),
        ({"sparse_value": sparse([1, 5])}, DENSE),
        ({"sparse_value": sparse([[0, 1], [1, 2]])}, DENSE),
    ],
)
def test_forms_of_constant(attribute, expected):
    model = Model()
    assert_outputs(evaluate(model.build_untyped(model.node("Constant", **attribute)), []), [expected])


def test_sparse_initializer():
    proto = Model().build_untyped("w")
    proto.graph.sparse_initializer.append(sparse([1, 5]))
    assert_outputs(evaluate(proto, []), [DENSE])
    proto.graph.sparse_initializer[0].CopyFrom(sparse([1, 6]))
    assert "tensor 'w': sparse index 1 lies outside float32[2,3]" in refusal(proto)


@pytest.mark.parametrize("storage", ["raw", "float_data", "external"])
def test_weights_stay_in_the_file(tmp_path, storage):
    model = Model()
    w, bias = random_array(model.rng, [30, 20]), random_array(model.rng, [1, 30])
    proto = model.build(model.node("Gemm", model.input([1, 20]), w, bias, transB=1))
    if storage == "float_data":
        proto.graph.initializer[0].CopyFrom(helper.make_tensor("constant0", 1, w.shape, w))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=storage == "external")
    assert import_model(tmp_path / "m.onnx", "--borrowed").stdout.split() == [
        str(w.nbytes + bias.nbytes),
        "0",
    ]


def key_parts(path):
    import_model(path, "--ranges", path.parent)
    return np.array([hash((path.parent / part).read_bytes()) for part in ("weights", "structure")])


@pytest.mark.parametrize("storage", ["raw", "int32_data", "external"])
def test_a_change_shows_in_its_own_part_of_the_key(tmp_path, storage):
    def parts(last_weight, axis):
        model = Model()
        proto = model.build(model.node("Flatten", np.int32([[1, 2], [3, last_weight]]), axis=axis))
        if storage == "int32_data":
            proto.graph.initializer[0].CopyFrom(
                helper.make_tensor("constant0", 6, [2, 2], [1, 2, 3, last_weight])
            )
        (tmp_path / "data").unlink(missing_ok=True)
        external = {"save_as_external_data": storage == "external", "size_threshold": 0, "location": "data"}
        onnx.save(proto, tmp_path / "m.onnx", **external)
        return key_parts(tmp_path / "m.onnx")

    assert list(parts(4, 1) != parts(100000, 1)) == [True, False]
    assert list(parts(4, 1) != parts(4, 0)) == [False, True]


VALUES = np.float32([1, 2, 3])


def save_external(path, **entries):
    tensor = onnx.TensorProto(name="w", dims=[3], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(returning(tensor).SerializeToString())
    return path


@pytest.mark.parametrize("entries", [{"offset": 3, "length": 12}, {"offset": 3}])
def test_external_data_at_any_offset(tmp_path, entries):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w.bin").write_bytes(b"abc" + VALUES.tobytes() + b"z")
    assert_outputs(
        evaluate(save_external(tmp_path / "m.onnx", location="data/w.bin", **entries), []), [VALUES]
    )


def test_external_data_in_a_hugging_face_cache(tmp_path):
    save_external(tmp_path / "blobs" / "1", location="w.bin")
    (tmp_path / "blobs" / "2").write_bytes(VALUES.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot" / "w.bin").symlink_to("../blobs/2")
    assert_outputs(evaluate(tmp_path / "snapshot" / "m.onnx", []), [VALUES])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.bin"}, "gone.bin' is missing"),
        ({"location": "w.bin", "offset": 1}, "needs 12 bytes at offset 1 of the external data file 'w.bin'"),
        ({"location": "w.bin", "offset": 2**64 - 1, "length": 12}, "which has 12"),
        ({"location": "w.bin", "offset": -1}, "the offset of its external data is '-1'"),
        ({"location": "w.bin", "length": 2**64}, "not a number of bytes"),
        ({"location": "w.bin", "length": 8}, "float32[3] needs 12 bytes of data, but has 8"),
        ({"location": "lfs.bin"}, "'lfs.bin' is a Git LFS pointer"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "../model-beside/w.bin"}, "within the model's folder"),
        ({"location": "link.bin"}, "within the model's folder"),
        ({"location": "{folder}/w.bin"}, "not a relative path"),
        ({}, "names no file"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    folder = tmp_path / "model"
    path = save_external(folder / "m.onnx", **{k: str(v).format(folder=folder) for k, v in entries.items()})
    (tmp_path / "model-beside").mkdir()
    (tmp_path / "model-beside" / "w.bin").write_bytes(VALUES.tobytes())
    (folder / "w.bin").write_bytes(VALUES.tobytes())
    (folder / "lfs.bin").write_bytes(LFS_POINTER)
    (folder / "link.bin").symlink_to("../model-beside/w.bin")
    os.mkfifo(folder / "pipe")
    text = refusal(path)
    assert text.startswith(f"error: {path}: ")
    assert "tensor 'w': " in text
    assert message in text


def zip_archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("archive/data.pkl", "x")
    return stream.getvalue()


FOREIGN = {
    "the file is empty": b"",
    "Git LFS pointer": LFS_POINTER,
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(40),
    "zip archive": zip_archive(),
    "pickle": pickle.dumps({"weight": [1.0]}, protocol=2),
    "HTML": b"\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "JSON": b' {"passes": []}',
    "XML": b'<?xml version="1.0"?><net/>',
    "safetensors": (2).to_bytes(8, "little") + b'{"a": 1}',
    "text form": b"ir_version: 8\ngraph {\n}\n",
    "a text file": b"Entry not found",
    "not an ONNX model": bytes(100),
    "it has no graph": b"\x08\x07",
}


@pytest.mark.parametrize("message", FOREIGN)
def test_foreign_file(message):
    assert message in refusal(FOREIGN[message])


def test_every_truncation_is_called_one():
    contents = small_model()[1].SerializeToString()
    for size in [
        *range(1, 12),
        *range(12, len(contents) - 12, 37),
        *range(len(contents) - 12, len(contents)),
    ]:
        assert "truncated" in refusal(contents[:size]), size


def test_damage_is_located():
    assert "the NodeProto field at byte 4 is not valid protobuf" in refusal(field(7, field(1, b"\x0f")))
    assert "GraphProto field at byte 2 is longer than what contains it" in refusal(field(7, b"\x0a\x05ab"))
    assert "GraphProto field at byte 2 has the wrong encoding" in refusal(field(7, b"\x08\x05"))
    assert "ModelProto field at byte 2 repeats an earlier one" in refusal(field(7, b"") * 2)


@pytest.mark.parametrize(("graphs", "message"), [(32, "no outputs"), (33, "nested"), (5000, "nested")])
def test_nesting_is_bounded(graphs, message):
    graph = b""
    for _ in range(graphs):
        graph = field(1, field(5, field(6, graph)))
    assert message in refusal(field(7, graph))


def test_fields_of_newer_versions_are_skipped():
    model, proto = small_model()
    inputs = list(model.feeds.values())
    expected = evaluate(proto, inputs)
    proto.graph.node[0].metadata_props.add(key="namespace", value="layer1")
    proto.graph.initializer[0].metadata_props.add(key="origin", value="test")
    assert_outputs(evaluate(proto.SerializeToString() + field(1000, b"\xff"), inputs), expected)
