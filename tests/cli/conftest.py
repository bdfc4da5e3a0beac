import pytest

from support.commands import integer_network, split_network


@pytest.fixture(scope="session")
def integer(tmp_path_factory):
    return integer_network(tmp_path_factory.mktemp("models") / "integer.onnx")


@pytest.fixture(scope="session")
def split(tmp_path_factory):
    return split_network(tmp_path_factory.mktemp("models") / "split.onnx")
