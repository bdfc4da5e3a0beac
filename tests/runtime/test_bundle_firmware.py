"""C bundles as firmware on an emulated Cortex-M55, with the simulator behind a stand-in for the driver."""

import functools
import re
import shutil

import numpy as np
import pytest

from support import BUILD, npuc, run_program
from support.bundles import STATE_FLAGS, STATES, export, recurrent_network, sparse_network
from support.commands import run_once, split_network
from support.cpu_levels import BOARD, FIRMWARE, assert_same_bits, llvm_program

pytestmark = pytest.mark.release_only

FRAME_COUNT, RESET_AT_FRAME = 5, 3  # as in application.cpp
CONFIG_WORDS = {"ethos-u55-128": 0x00001807, "ethos-u65-256": 0x10003008}


def require(program):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    return program


def real_zero(grid):
    return np.zeros([1, 32], np.float32) if grid is None else np.full([1, 32], grid[1], grid[2])


def carry(values, source, grid):
    """DequantizeLinear and then QuantizeLinear."""
    if grid is None:
        return values
    real = (values.astype(np.float64) - source[1]) * np.float32(source[0])
    return np.clip(np.rint(real / np.float32(grid[0])) + grid[1], -128, 127).astype(grid[2])


def run_on_host(folder):
    """What the firmware is to read and to write, in order."""
    rng = np.random.default_rng(0)
    inputs, outputs = [], []
    for frame in range(FRAME_COUNT):
        if frame in (0, RESET_AT_FRAME):
            state = [real_zero(grid) for grid, _, _ in STATES.values()]
        image = rng.standard_normal([1, 8, 12, 12], np.float32)
        x = rng.integers(-128, 128, [1, 32], np.int8)
        features = rng.standard_normal([1, 512], np.float32) * np.float32(1e-40 if frame == 1 else 1)
        results = run_once(folder / "stream", folder / "stream.npuc", [x, *state])
        state = [
            carry(y, source, grid) for y, (grid, _, source) in zip(results, STATES.values(), strict=True)
        ]
        inputs += [image, x, features]
        outputs += run_once(folder / "mixed", folder / "mixed.npuc", [image]) + results
        outputs += run_once(folder / "sparse", folder / "sparse.npuc", [features])
    return inputs, outputs


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By target: a folder that holds all three bundles, the inputs, and the host's outputs."""
    sources = tmp_path_factory.mktemp("models")
    models = {
        split_network(sources / "mixed.onnx")[0]: [],
        recurrent_network(sources / "stream.onnx"): STATE_FLAGS,
        sparse_network(sources / "sparse.onnx"): [],
    }

    @functools.cache
    def for_target(target):
        folder = tmp_path_factory.mktemp(target)
        for path, flags in models.items():
            chosen = [
                "--target",
                "cpu" if path.stem == "sparse" else target,
                "--cache-dir",
                sources / "cache",
            ]
            board = ["--cpu", "cortex-m55", "--self-test", *flags]
            export(path, folder / "my bundles", *chosen, *board, target=None)
            npuc("compile", path, *chosen, "--cpu", "host", "-o", folder / f"{path.stem}.npuc")
        return folder / "my bundles", *run_on_host(folder)

    return for_target


def toolchain(compiler):
    """The C compiler, the C++ compiler, their flags, and the linker's."""
    if compiler == "gcc":
        return require("arm-none-eabi-gcc"), require("arm-none-eabi-g++"), "", ""
    flags = "--target=thumbv8.1m.main-none-eabi -nostdlibinc"
    return llvm_program("clang"), llvm_program("clang++"), flags, "-fuse-ld=lld"


def build_firmware(folder, bundles, compiler, flags):
    c, cxx, own_flags, linking = toolchain(compiler)
    settings = {
        "BUNDLES": bundles,
        "CMAKE_SYSTEM_NAME": "Generic",
        "CMAKE_C_COMPILER": c,
        "CMAKE_CXX_COMPILER": cxx,
        "CMAKE_C_FLAGS": f"{own_flags} {flags}",
        "CMAKE_CXX_FLAGS": f"{own_flags} {flags}",
        "CMAKE_EXE_LINKER_FLAGS": linking,
        "CMAKE_C_COMPILER_FORCED": "ON",
        "CMAKE_CXX_COMPILER_FORCED": "ON",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run_program("cmake", "-G", "Ninja", "-S", FIRMWARE / "project", "-B", folder, *definitions)
    run_program("cmake", "--build", folder, "--parallel", 1)
    return folder / "firmware"


@pytest.mark.parametrize(
    "compiler, target, flags",
    [
        ("gcc", "ethos-u55-128", "-mcpu=cortex-m55 -mfloat-abi=hard -O2"),
        ("gcc", "ethos-u65-256", "-mcpu=cortex-m55 -mfloat-abi=softfp -O0"),
        ("clang", "ethos-u55-128", "-mcpu=cortex-m55 -mfloat-abi=softfp -Os"),
        ("clang", "ethos-u65-256", "-mcpu=cortex-m85 -mfloat-abi=hard -O2"),
    ],
)
def test_three_models_share_a_firmware_and_give_the_hosts_bits(exported, tmp_path, compiler, target, flags):
    """application.cpp has the checks of the self-tests and of each failure."""
    emulator = require("qemu-system-arm")
    bundles, inputs, expected = exported(target)
    sizes = dict(
        re.findall(r"#define (\w+)_BYTES (\d+)", "".join(p.read_text() for p in bundles.glob("*.h")))
    )
    assert "0" not in (sizes["MIXED_CODE"], sizes["MIXED_STREAMS"], sizes["STREAM_STREAMS"])
    assert (sizes["MIXED_FAST"] != "0") == ("u65" in target) and int(sizes["SPARSE_CONSTANTS"]) > 2 << 20

    flags += f" -DNPU_CONFIG_WORD={CONFIG_WORDS[target]}"
    firmware = build_firmware(tmp_path / "build", bundles, compiler, flags)
    (tmp_path / "inputs.bin").write_bytes(b"".join(array.tobytes() for array in inputs))
    (tmp_path / "npu_job").symlink_to(BUILD / "tests" / "npu_job")
    run_program(emulator, *BOARD.split(), firmware, cwd=tmp_path, timeout=300, input="")
    assert_same_bits((tmp_path / "outputs.bin").read_bytes(), expected)


@pytest.mark.parametrize(
    "compiler, flags, cure",
    [
        ("gcc", "-mcpu=cortex-m55 -mfloat-abi=soft", "-mfloat-abi=hard or softfp"),
        ("gcc", "-mcpu=cortex-m33 -mfloat-abi=hard", "-mcpu=cortex-m55"),
        ("clang", "-mcpu=cortex-m55+nofp.dp -mfloat-abi=hard", "double precision"),
        ("clang", "-mcpu=cortex-m85 -mfloat-abi=hard -mbranch-protection=standard", "without BTI"),
    ],
)
def test_a_build_that_could_not_run_the_cpu_code_stops(exported, compiler, flags, cure):
    c, _, own_flags, _ = toolchain(compiler)
    source = exported("ethos-u55-128")[0] / "sparse.c"
    words = f"{own_flags} {flags} -ffreestanding -fsyntax-only".split()
    assert cure in run_program(c, *words, source, status=1).stderr
