"""Measures npuc beside ONNX Runtime and Vela. Run `python -m bench --help` from the repository root."""
