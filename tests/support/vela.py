"""Arm's Vela compiler is the independent source of Ethos-U command streams."""

from bench.vela import CACHE, CONFIGURATIONS, U55_SYSTEM, U65_SYSTEM, VERSION, VelaError, compile_model

__all__ = ["CACHE", "CONFIGURATIONS", "U55_SYSTEM", "U65_SYSTEM", "VERSION", "VelaError", "compile_model"]
