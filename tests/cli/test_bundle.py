"""`export --format c` on this machine. tests/runtime/test_bundle_firmware.py runs what it writes."""

import os
import platform
import resource
import shutil
import signal

import numpy as np
import pytest

from support import NPUC, npuc, run_program
from support.bundles import AWKWARD_NAME, STATE_FLAGS, export, recurrent_network, sparse_network
from support.commands import save_inputs
from support.cpu_levels import FIRMWARE, llvm_program
from support.onnx_models import Model


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(model, folder, *options, target="ethos-u55-128", status=1):
    message = export(model, folder, *options, target=target, status=status).stderr.split("npuc: error:")[1]
    assert not folder.exists()
    return message


def test_an_artifact_gives_the_same_files_as_its_source(integer, tmp_path):
    export(integer[0], tmp_path / "first", "--self-test")
    npuc("compile", integer[0], "--target", "ethos-u55-128", "-o", tmp_path / "integer.npuc")
    export(tmp_path / "integer.npuc", tmp_path / "second", "--self-test", target=None)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert set(contents(tmp_path / "first")) == {"integer.h", "integer.c", "integer.cmake", "integer_data.o"}


def test_the_header_tells_the_model_and_its_names_stay_text(tmp_path):
    export(recurrent_network(tmp_path / "m.onnx"), tmp_path, "--prefix", "Rnn", *STATE_FLAGS)
    name = ", ".join(str(byte) for byte in AWKWARD_NAME.encode())
    (tmp_path / "check.c").write_text(f"""
        #include <string.h>
        #include "Rnn.h"
        static const unsigned char name[] = {{{name}, 0}};
        static const int shape[RNN_INPUT_X_A_RANK] = RNN_INPUT_X_A_SHAPE;
        int main(void) {{
            const npuc_bundle_tensor *frame = &Rnn_inputs[0];
            return strcmp(frame->name, (const char *)name) || strcmp(frame->type, "int8") ||
                   frame->scale != 0.02f || frame->zero_point != 3 || frame->size_bytes != 32 ||
                   shape[0] != 1 || shape[1] != 32 || RNN_INPUT_COUNT != 5 || RNN_OUTPUT_COUNT != 4 ||
                   RNN_INPUT_X_A_1_SCALE != 0.0625f || RNN_OUTPUT_TIES_NEXT_OUT_ZERO_POINT != -9 ||
                   strcmp(Rnn_outputs[3].type, "float32") || RNN_OUTPUT_TOTAL_NEXT_OUT_BYTES != 128;
        }}""")
    # The rest of the source is for a Cortex-M.
    source = (tmp_path / "Rnn.c").read_text()
    tables = source[source.index("const npuc_bundle_tensor") : source.rindex("},\n};") + 5]
    (tmp_path / "tables.c").write_text(f'#include "Rnn.h"\n{tables}\n')
    run_program("cc", "-std=c99", "-Wall", "-Werror", "check.c", "tables.c", "-o", "check", cwd=tmp_path)
    run_program(tmp_path / "check")
    assert (tmp_path / "Rnn.h").read_text().count("requantized") == 2


@pytest.mark.release_only
def test_models_that_lack_a_part_compile_without_warnings(integer, tmp_path):
    export(integer[0], tmp_path, "--prefix", "only_npu", target="imx93")
    model = Model()
    export(
        model.save(tmp_path / "scalar.onnx", model.node("Identity", model.input([]))), tmp_path, "--self-test"
    )
    model = Model()
    export(model.save(tmp_path / "fixed.onnx", model.node("Abs", [1.0, -2.0])), tmp_path, "--self-test")
    flags = "--target=arm-none-eabi -std=c99 -ffreestanding -fsyntax-only -Wall -Wextra -Wpedantic -Werror"
    clang = [llvm_program("clang"), *flags.split(), f"-I{FIRMWARE / 'project'}"]
    run_program(*clang, "-mcpu=cortex-m33", "-mfloat-abi=soft", "only_npu.c", cwd=tmp_path)
    run_program(*clang, "-mcpu=cortex-m55", "-mfloat-abi=hard", "scalar.c", "fixed.c", cwd=tmp_path)


def test_the_default_prefix_is_safe(integer, tmp_path):
    prefixes = {
        "3 Wise-Men.v2": "model_3_wise_men_v2",
        "string": "string_model",
        "é": "model",
        "a" * 99: "a" * 40,
    }
    for name in prefixes:
        export(shutil.copy(integer[0], tmp_path / f"{name}.onnx"), tmp_path / "out")
    assert {path.stem for path in (tmp_path / "out").glob("*.h")} == set(prefixes.values())


def test_the_folder_is_written_whole_and_the_users_files_are_kept(integer, tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text("mine")
    (folder / "kws.c").write_text("mine")
    assert "kws.c: is in the way" in export(integer[0], folder, "--prefix", "kws", status=1).stderr
    assert contents(folder) == {"CMakeLists.txt": b"mine", "kws.c": b"mine"}

    export(integer[0], folder)
    before = contents(folder)
    assert len(before) == 6 and before["kws.c"] == before["CMakeLists.txt"] == b"mine"
    os.utime(folder / "integer.h", (1, 1))
    export(integer[0], folder)
    assert (folder / "integer.h").stat().st_mtime == 1

    def leave_room_for_all_but_the_object():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    command = ["export", integer[0], "--target", "ethos-u55-128", "--format", "c", "--self-test", "-o"]
    for path in (folder, tmp_path / "new"):
        result = npuc(*command, path, status=1, preexec_fn=leave_room_for_all_but_the_object)
        assert f"{path}/integer_data.o: cannot write" in result.stderr
    assert contents(folder) == before and not (tmp_path / "new").exists()


def test_the_self_test_holds_the_users_sample(integer, tmp_path):
    path, feeds = integer
    export(path, tmp_path, "--self-test", "--input", *save_inputs(tmp_path / "in", feeds.values()))
    assert feeds["image"].tobytes() in (tmp_path / "integer_data.o").read_bytes()


def test_the_self_tests_answer_comes_from_the_simulator(integer, tmp_path, monkeypatch):
    monkeypatch.setenv("NPUC_NPU", str(tmp_path / "ethosu0"))
    export(integer[0], tmp_path, "--self-test")
    assert "integer_self_test(" in (tmp_path / "integer.h").read_text()


@pytest.mark.release_only
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)
def test_a_machine_without_fma_gives_the_same_self_test_or_none(integer, tmp_path):
    def on_old_machine(path, folder, *options, status):
        words = ["export", path, "--format", "c", "--self-test", "-o", tmp_path / folder, *options]
        return run_program("qemu-x86_64", "-cpu", "qemu64", NPUC, *words, status=status).stderr

    board = ["--target", "cpu", "--cpu", "cortex-m55"]
    floats = sparse_network(tmp_path / "sparse.onnx", features=4)
    assert "has float products" in on_old_machine(floats, "refused", *board, status=1)
    assert not (tmp_path / "refused").exists()
    on_old_machine(integer[0], "old", *board, status=0)
    export(integer[0], tmp_path / "new", "--self-test", *board, target=None)
    assert contents(tmp_path / "old") == contents(tmp_path / "new")


def test_what_cannot_work_is_refused_with_the_cure(tmp_path):
    out, model = tmp_path / "out", Model()
    path = model.save(tmp_path / "m.onnx", model.node("Sqrt", model.input([8]), name="root"))
    assert "planning target" in refusal(path, out, target="ve2")
    message = refusal(path, out, target="imx93")
    assert "is for aarch64-dotprod" in message and "--cpu cortex-m55" in message
    message = refusal(path, out, "--self-test")
    assert "'root_out' holds a NaN" in message and "--input" in message
    npuc("compile", path, "--target", "ethos-u55-128", "-o", tmp_path / "m.npuc")
    assert "export from the source model" in refusal(tmp_path / "m.npuc", out, "--self-test", target=None)
    export(tmp_path / "m.npuc", tmp_path / "fine", target=None)

    assert "expected a letter" in refusal(path, out, "--prefix", "a/../b", status=2)
    assert "math_model" in refusal(path, out, "--prefix", "math", status=2)
    assert "--self-test" in refusal(path, out, "--input", "x.npy", status=2)
    assert "only for --format c" in refusal(path, out, "--self-test", "--format", "tflite", status=2)


def test_a_state_that_cannot_be_carried_is_refused_by_name(tmp_path):
    out, model = tmp_path / "out", Model()
    plain, longer = model.input([4], np.int8, name="plain"), model.input([5], name="longer")
    outputs = model.node("Neg", plain, name="a"), model.node("Neg", longer, name="b")
    path = model.save(tmp_path / "m.onnx", *outputs, model.node("Cast", plain, to=1, name="c"))
    for states, words in {
        "a_out": "expected OUTPUT=INPUT",
        "plain=a_out": "its outputs are 'a_out', 'b_out', 'c_out'",
        "a_out=plan": "no input 'plan'",
        "a_out=plain": "output 'a_out' has no single scale",
        "c_out=plain": "output 'c_out' is float32[4], but input 'plain' is int8[4]",
        "c_out=longer": "input 'longer' is float32[5]",
        "b_out=longer b_out=longer": "already feeds input 'longer'",
    }.items():
        assert words in refusal(path, out, *(f"--state={state}" for state in states.split()))
    varying = sparse_network(tmp_path / "sparse.onnx", features=4)
    assert "decide the size of output 'hits_out'" in refusal(varying, out, "--state", "hits_out=x")
