"""`run_offloaded` holds every stream of these tests to Vela's vocabulary. Here, that check is checked."""

import numpy as np
import pytest

from bench import vela
from support import tflite_models
from support.vocabulary import proved_signatures, signatures, unproved_signatures


@pytest.mark.parametrize(
    ("name", "signature"),
    [
        ("conv_3x3_relu6-uint8", "CONV uint8 -> uint8 double padded"),
        ("transposed_conv_same-int16", "CONV int16 -> int16 natural upscale-zeros padded"),
        ("sub_scalar-int8", "ELEMENTWISE SUB int8 int8 -> int8 double scale-a global-scale scalar"),
        ("exp-int16", "POOL AVERAGE int16 -> int16 natural global-scale table"),
    ],
)
def test_signatures_of_known_operations(name, signature):
    assert signatures(vela.compile_model(tflite_models.generate(name), "ethos-u55-128")) == {signature}


def test_an_unproved_rounding_mode_is_noticed(tmp_path):
    path = vela.compile_model(tflite_models.generate("conv_3x3_relu6-uint8"), "ethos-u55-128")
    assert unproved_signatures(path) == []
    double, natural = (np.uint32(0x0114 | mode << 30).tobytes() for mode in (0, 2))  # OFM_PRECISION
    mutated = tmp_path / "mutated.tflite"
    mutated.write_bytes(path.read_bytes().replace(double, natural))
    assert unproved_signatures(mutated) == ["CONV uint8 -> uint8 natural padded"]


def test_the_vocabulary_has_nothing_that_the_simulator_refuses():
    assert not {"tanh", "sigmoid", "truncate"} & {
        word for line in proved_signatures() for word in line.split()
    }
