"""npuc_add_model(), from an outside project, against an install that has been moved."""

import time

import pytest

from support import ROOT, npuc, run_program
from support.commands import integer_network, partition_config

pytestmark = pytest.mark.release_only

FIRMWARE_TOOLCHAIN = [
    "-DCMAKE_SYSTEM_NAME=Generic",
    "-DCMAKE_C_COMPILER=clang-19",
    "-DCMAKE_C_COMPILER_TARGET=arm-none-eabi",
    "-DCMAKE_C_FLAGS=-mcpu=cortex-m55 -mfloat-abi=hard -ffreestanding",
    "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
]


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    (folder / "models").mkdir(parents=True)
    integer_network(folder / "models" / "m.onnx", size=4)
    return folder


def configure(project, prefix, body, *settings, language="NONE", status=0):
    start = f"cmake_minimum_required(VERSION 3.16)\nproject(user {language})\nfind_package(npuc REQUIRED)\n"
    (project / "CMakeLists.txt").write_text(start + body)
    places = ["-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    result = run_program("cmake", "-G", "Ninja", "-Werror=dev", *places, *settings, status=status)
    return " ".join(result.stderr.split())


def build(project, status=0):
    printed = run_program("cmake", "--build", project / "build", status=status).stdout
    time.sleep(0.05)  # File times move in ticks, and a change within the build's last one would not be newer.
    return printed


def test_files_are_built_and_follow_their_inputs(project, prefix, tmp_path):
    model, config = project / "models" / "m.onnx", partition_config(project / "c.json", sram="100K")
    (project / "board.xml").write_text(npuc("targets", "imx93", "--xml").stdout)
    (project / "notes.txt").touch()
    body = """
        npuc_add_model(plain MODEL models/m.onnx TARGET board.xml CONFIG c.json DEPENDS notes.txt)
        npuc_add_model(micro MODEL models/m.onnx TARGET ethos-u55-128 FORMAT tflite OUTPUT out/m.tflite
                       OPTIONS --optimize size)
        npuc_add_model(context MODEL models/m.onnx TARGET imx93 FORMAT epcontext)
        install(FILES $<TARGET_PROPERTY:plain,NPUC_OUTPUT> DESTINATION share)
    """
    configure(project, prefix, body)
    assert build(project).count("Compiling the model") == 3
    assert "no work to do" in build(project)
    for path in (config, project / "board.xml", project / "notes.txt"):
        path.touch()
        assert build(project).count("Compiling the model") == 1
    integer_network(model, seed=1, size=4)
    build(project)

    run_program("cmake", "--install", project / "build", "--prefix", project / "installed")
    for result, *command in (
        ("installed/share/plain.npuc", "compile", "--target=imx93", "--sram=100K"),
        ("build/out/m.tflite", "export", "--format=tflite", "--target=ethos-u55-128", "--optimize=size"),
        ("build/context.onnx", "export", "--format=epcontext", "--target=imx93"),
    ):
        npuc(*command, model, "-o", tmp_path / "wanted")
        assert (project / result).read_bytes() == (tmp_path / "wanted").read_bytes()


def test_a_missed_gate_fails_every_build(project, prefix):
    gate = "--on-cpu Conv --min-offload 50"
    configure(project, prefix, f"npuc_add_model(m MODEL models/m.onnx TARGET imx93 OPTIONS {gate})")
    for _ in range(2):
        assert "min-offload is 50%" in build(project, status=1)


def test_firmware_links_a_bundle(project, prefix):
    (project / "main.c").write_text('#include "kws.h"\n')
    body = f"""
        npuc_add_model(kws MODEL models/m.onnx TARGET ethos-u55-128 FORMAT c)
        add_library(ethosu_core_driver INTERFACE)
        target_include_directories(ethosu_core_driver INTERFACE "{ROOT}/tests/runtime/firmware/project")
        add_library(firmware STATIC main.c)
        target_link_libraries(firmware PRIVATE kws)
    """
    configure(project, prefix, body, *FIRMWARE_TOOLCHAIN, language="C")
    build(project)
    library = project / "build" / "libkws.a"
    before = library.read_bytes()
    assert "U ethosu_invoke_v3" in run_program("llvm-nm-19", library).stdout
    (project / "CMakeLists.txt").touch()
    assert "Building" not in build(project)
    integer_network(project / "models" / "m.onnx", seed=1, size=4)
    build(project)
    assert library.read_bytes() != before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("models/m.onnx", "unexpected 'models/m.onnx'"),
        ("TARGET imx93", "give MODEL <file>"),
        ("MODEL models/m.onnx FORMAT elf", "FORMAT is npuc, tflite, epcontext or c, not 'elf'"),
        ("MODEL models/m.onnx FORMAT c TARGET ethos-u55-127", "did you mean 'ethos-u55-128'"),
    ],
)
def test_a_wrong_call(project, prefix, arguments, message):
    assert message in configure(project, prefix, f"npuc_add_model(kws {arguments})", status=1)
