"""Runs artifacts of any CPU level on the freestanding core, under QEMU where this machine cannot."""

import functools
import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support import BUILD, ROOT, run_program

FIRMWARE = ROOT / "tests" / "runtime" / "firmware"
FREESTANDING = ["-std=c11", "-O2", "-ffreestanding", "-nostdlibinc", "-fno-math-errno", "-ffp-contract=off"]
CORE = sorted((ROOT / "runtime" / "core").glob("*.c"))

X86 = "--target=x86_64-linux-gnu"
ARM64 = "--target=aarch64-linux-gnu"
BOARD = "-M mps3-an547 -display none -monitor none -serial none -nic none -semihosting -kernel"


@dataclass(frozen=True)
class Level:
    name: str
    number: int
    flags: str
    emulator: str | None  # each emulates the least CPU that the level promises to run on

    @property
    def symbol(self):
        return self.name.upper().replace("-", "_")

    @property
    def support_objects(self):
        return sorted((BUILD / "backend-cpu" / "codegen" / self.symbol).glob("*.o"))

    def clang(self, *arguments):
        includes = [f"-I{ROOT}", f"-I{ROOT / 'include'}"]
        run_program(llvm_program("clang"), *FREESTANDING, *self.flags.split(), *includes, *arguments)


LEVELS = [
    Level("x86-64", 0, X86, "qemu-x86_64 -cpu qemu64"),
    Level("avx2", 1, f"{X86} -march=x86-64-v3", "qemu-x86_64 -cpu Haswell"),
    Level("avx512-vnni", 2, f"{X86} -march=x86-64-v4", None),
    Level("aarch64", 3, ARM64, "qemu-aarch64 -cpu cortex-a53"),
    Level("aarch64-dotprod", 4, ARM64, "qemu-aarch64 -cpu cortex-a76"),
    Level(
        "cortex-m55", 5, "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", f"qemu-system-arm {BOARD}"
    ),
]
every_level = pytest.mark.parametrize("level", LEVELS, ids=lambda level: level.name)


def build_setting(name):
    """A variable of the build's CMake cache."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    (value,) = (line.partition("=")[2] for line in lines if line.startswith(f"{name}:"))
    return value


@functools.cache
def llvm_program(name):
    """From the LLVM that the build found."""
    return Path(run_program(build_setting("NPUC_LLVM_CONFIG"), "--bindir").stdout.strip()) / name


@functools.cache
def _runner_folder():
    return tempfile.TemporaryDirectory(prefix="npuc-runners-")


@functools.cache
def _runner(level):
    path = Path(_runner_folder().name) / level.name
    board = [FIRMWARE / "cortex_m.c", "-T", FIRMWARE / "cortex_m.ld"]
    machine = board if level.name == "cortex-m55" else [FIRMWARE / "linux.c"]
    linking = ["-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--entry=start", *level.support_objects]
    level.clang(
        f"-DRUNNER_LEVEL={level.number}", FIRMWARE / "runner.c", *CORE, *machine, *linking, "-o", path
    )
    return path


def _launcher(level):
    features = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    if level.emulator is None:
        if "avx512_vnni" not in features:
            pytest.skip("this machine has no AVX-512 VNNI, and QEMU does not emulate it")
        return []
    if level.name == "avx2" and "avx2" in features:
        return []
    command = level.emulator.split()
    assert shutil.which(command[0]), "install qemu-user and qemu-system-arm"
    return command


def run_on_core(level, folder, inputs, status=0):
    """Runs model.npuc in the folder on a list of arrays, and returns the bytes of all its outputs."""
    (folder / "inputs.bin").write_bytes(b"".join(array.tobytes() for array in inputs))
    run_program(*_launcher(level), _runner(level), cwd=folder, timeout=300, status=status, input="")
    return (folder / "outputs.bin").read_bytes()


def assert_same_bits(found, expected):
    """Compares what `run_on_core` returned with a list of arrays."""
    for index, array in enumerate(expected):
        bits = array.view(f"u{array.itemsize}")
        actual = np.frombuffer(found[: array.nbytes], bits.dtype).reshape(bits.shape)
        np.testing.assert_array_equal(actual, bits, err_msg=f"output {index}")
        found = found[array.nbytes :]
    assert found == b""
