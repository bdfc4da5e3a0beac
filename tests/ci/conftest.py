import pytest

from support import nginx
from support.commands import integer_network, split_network


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """m0.onnx to m3.onnx differ in their weights and need no CPU code. split.onnx needs some."""
    folder = tmp_path_factory.mktemp("models")
    for seed in range(4):
        integer_network(folder / f"m{seed}.onnx", seed, size=4)
    split_network(folder / "split.onnx")
    return folder


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):
    with nginx.serve(tmp_path_factory.mktemp("nginx")) as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.clear()
    return running_server


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    monkeypatch.delenv("NPUC_REMOTE_TOKEN", raising=False)
    monkeypatch.delenv("NPUC_REMOTE_SECRET", raising=False)
