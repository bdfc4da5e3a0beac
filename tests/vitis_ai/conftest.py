import pytest

from support.commands import split_network
from vitis_ai.networks import float_network


@pytest.fixture(scope="session")
def floats(tmp_path_factory):
    return float_network(tmp_path_factory.mktemp("models") / "float.onnx")


@pytest.fixture(scope="session")
def split(tmp_path_factory):
    return split_network(tmp_path_factory.mktemp("models") / "split.onnx")
