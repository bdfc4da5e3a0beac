"""The race against Vela counts fairly, and its generated networks are what they are called."""

import math
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from bench import imagenet, npu_code, tflite_models, tflite_yolo, vela
from support import needs_corpus, npuc
from support import tflite_models as generated
from support.tflite_builder import unpack_model
from support.tflite_operators import combine


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256"])
def test_velas_sram_is_what_it_reports_itself(tmp_path, target):
    path = tmp_path / "m.tflite"
    path.write_bytes(generated.generate("residual_network-int8"))
    printed = vela.compile_model(path, target).with_suffix(".log").read_text()
    reported = float(re.search(r"Total SRAM used +([\d.]+) KiB", printed)[1])
    assert npu_code.by_vela(path, target).sram_bytes / 1024 == pytest.approx(reported, abs=0.01)


def test_both_sides_cpu_nodes_are_counted(tmp_path):
    path = tmp_path / "m.tflite"
    path.write_bytes(combine(["float_edges-int8"]))
    scores = npu_code.by_vela(path, "ethos-u55-128"), npu_code.by_npuc(path, "ethos-u55-128", tmp_path)
    assert [score.cpu_nodes for score in scores] == [2, 2]


@pytest.mark.release_only
def test_the_yolo_network_has_the_size_of_yolov8n_and_verifies(tmp_path):
    """Ultralytics gives 3,151,904 parameters once batch normalisation is folded. Its last 1x1 has no bias."""
    path = tmp_path / "m.tflite"
    path.write_bytes(tflite_yolo.build(64))
    model = unpack_model(path.read_bytes())
    graph, codes = model.subgraphs[0], [code.builtinCode for code in model.operatorCodes]
    convolutions = [op for op in graph.operators if codes[op.opcodeIndex] == schema.BuiltinOperator.CONV_2D]
    parameters = sum(math.prod(graph.tensors[index].shape) for op in convolutions for index in op.inputs[1:])
    assert (len(convolutions), parameters - 1) == (64, 3_151_904)
    Interpreter(model_path=str(path)).allocate_tensors()
    npuc("verify", path, "--target", "ethos-u55-256")


@needs_corpus
@pytest.mark.slow
def test_resnet50_classifies():
    interpreter = Interpreter(model_path=str(tflite_models.resnet50()))
    interpreter.allocate_tensors()
    [source], [logits] = interpreter.get_input_details(), interpreter.get_output_details()
    (scale, zero_point), right = source["quantization"], 0
    pictures = imagenet.pictures()[1::20]
    for picture in pictures:
        integers = np.round(picture.tensor().transpose(0, 2, 3, 1) / scale) + zero_point
        interpreter.set_tensor(source["index"], integers.clip(-128, 127).astype(np.int8))
        interpreter.invoke()
        right += interpreter.get_tensor(logits["index"]).argmax() == picture.label
    assert right >= 0.7 * len(pictures)
