"""The ethos-u .tflite container: we read Vela's file and write our own, and LiteRT must see no difference."""

import numpy as np
import pytest
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from bench import vela
from support import tflite_models, tool
from support.tflite_builder import Builder, pack_model, unpack_model

PLAN = b"OfflineMemoryAllocation"


def compiled(name="add-int8", configuration="ethos-u55-128"):
    return vela.compile_model(tflite_models.generate(name), configuration)


def plan_buffer(model):
    (entry,) = [entry for entry in model.metadata if entry.name == PLAN]
    return model.buffers[entry.buffer]


def as_the_runtime_sees(path):
    model = unpack_model(path.read_bytes())
    (graph,), (code,) = model.subgraphs, model.operatorCodes
    (operator,) = graph.operators
    version, _, count, *offsets = plan_buffer(model).data.view("<i4").tolist()
    assert (version, count, len(offsets)) == (0, len(graph.tensors), len(graph.tensors))

    def describe(index):
        tensor = graph.tensors[index]
        data, quantization = model.buffers[tensor.buffer].data, tensor.quantization
        scaling = quantization and (list(quantization.scale), list(quantization.zeroPoint))
        return (
            tensor.name,
            tensor.type,
            list(tensor.shape),
            scaling,
            offsets[index],
            data is not None and bytes(data),
        )

    # Where region 2 is unused, Vela names the arena twice and we give it an empty tensor.
    operands = [describe(index) for index in [*operator.inputs, *operator.outputs]]
    if operator.inputs[2] == operator.inputs[3]:
        operands[3] = (b"scratch_fast", schema.TensorType.UINT8, [0], None, 0, False)
    return {
        "operator": (model.version, vars(code), bytes(operator.customOptions), operator.customOptionsFormat),
        "regions": operands[:4],
        "operands": sorted(operands[4:]),
        "inputs": [describe(index) for index in graph.inputs],
        "outputs": [describe(index) for index in graph.outputs],
    }


@pytest.mark.parametrize("configuration", ["ethos-u55-128", "ethos-u65-256"])
@pytest.mark.parametrize("name", ["residual_network-int8", "sub_broadcast_first-uint8", "cascade-int16"])
def test_equals_velas_file(tmp_path, name, configuration):
    theirs, ours = compiled(name, configuration), tmp_path / "ours.tflite"
    tool("ethos_rewrite", theirs, ours)
    assert as_the_runtime_sees(ours) == as_the_runtime_sees(theirs)


def test_is_aligned_and_loads(tmp_path):
    ours = tmp_path / "ours.tflite"
    tool("ethos_rewrite", compiled("residual_network-int8"), ours)
    contents = ours.read_bytes()
    for buffer in unpack_model(contents).buffers[1:]:
        assert contents.index(bytes(buffer.data)) % 16 == 0

    # Loading by path runs the FlatBuffers verifier. Only the operator itself is unknown to a PC.
    loaded = interpreter.Interpreter(model_path=str(ours))
    assert loaded.get_input_details()[0]["shape"].tolist() == [1, 14, 14, 8]
    with pytest.raises(RuntimeError, match="unresolved custom op: ethos-u"):
        loaded.allocate_tensors()


def with_a_cpu_operator():
    b = Builder("mixed")
    x = tflite_models.conv(b, tflite_models.image(b), 8)
    x = b.operator("L2_NORMALIZATION", [x], b.tensor(x.shape, "int8", 2**-7), "L2Norm")
    return vela.compile_model(b.finish(tflite_models.conv(b, x, 8)), "ethos-u55-128").read_bytes()


def with_plan(change):
    model = unpack_model(compiled().read_bytes())
    plan_buffer(model).data = change(plan_buffer(model).data.view("<i4")).astype("<i4").view(np.uint8)
    return pack_model(model)


BAD_FILES = {
    "not a TFLite file": lambda: b"Some other kind of file\n",
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\n",
    "damaged TFLite file": lambda: compiled().read_bytes()[:-200],
    "has no ethos-u operator (it has: CONV_2D, ADD, AVERAGE_POOL_2D, FULLY_CONNECTED)": lambda: (
        tflite_models.generate("residual_network-int8")
    ),
    "has operators that run on the CPU: L2_NORMALIZATION": with_a_cpu_operator,
    "metadata gives it no offset": lambda: with_plan(lambda words: words[:3]),
    "at offset 100000 of the arena": lambda: with_plan(lambda words: np.full_like(words, 100_000)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_explains_bad_files(tmp_path, message):
    (tmp_path / "bad.tflite").write_bytes(BAD_FILES[message]())
    assert message in tool("ethos_rewrite", tmp_path / "bad.tflite", tmp_path / "out.tflite", status=1).stderr
    assert not (tmp_path / "out.tflite").exists()


def test_lists_every_stream_of_a_mixed_file(tmp_path):
    path = tmp_path / "mixed.tflite"
    path.write_bytes(with_a_cpu_operator())
    assert tool("ethos_analyse", "list", path).stdout.count("STOP") == 2
    assert tool("ethos_analyse", "check", path).stdout == ""
