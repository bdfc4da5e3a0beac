"""npuc's execution provider, in the shape that ONNX Runtime's plugin packages have.

`npuc.register()` is the shorter way, and also covers models that are given as bytes.
"""

from npuc._provider import NAME, library_path

__all__ = ["get_ep_name", "get_ep_names", "get_library_path"]


def get_library_path() -> str:
    """The absolute path to give to `onnxruntime.register_execution_provider_library`."""
    return library_path()


def get_ep_name() -> str:
    return NAME


def get_ep_names() -> list[str]:
    return [NAME]
