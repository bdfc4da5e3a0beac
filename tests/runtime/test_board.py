"""What is done on a board: the cross build, under QEMU, and finding the first layer that differs."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from support import BUILD, ROOT, npuc, run_program
from support.commands import split_network, write_json
from support.onnx_models import Model, random_array

pytestmark = pytest.mark.release_only

RUNNER = BUILD / "bin" / "npuc-run"
CROSS = BUILD / "aarch64"
QEMU = ["qemu-aarch64", "-cpu", "cortex-a76"]
TARGET = ["--target", "imx93"]
CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npuc"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.npy")}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A model with NPU and CPU layers, two samples, and what `npuc run` makes of them on this machine."""
    folder = tmp_path_factory.mktemp("board")
    _, feeds = split_network(folder / "m.onnx")
    (folder / "samples").mkdir()
    for seed in range(2):
        np.save(
            folder / "samples" / f"{seed}.npy",
            random_array(np.random.default_rng(seed), feeds["image"].shape),
        )
    files = ["--input", "samples", "--output", "out", "--dump", "dump"]
    npuc(
        "run",
        "m.onnx",
        *TARGET,
        "--no-cache",
        *files,
        cwd=folder,
        env={**os.environ, "NPUC_NPU": "simulator"},
    )
    return folder


@pytest.fixture
def dump(home, tmp_path):
    return shutil.copytree(home / "dump", tmp_path / "dump")


def against(home, dump, status, *options):
    return npuc("verify", home / "m.onnx", *(options or TARGET), "--against", dump, status=status)


def dump_with(runner, home, folder, *options):
    npuc("compile", home / "m.onnx", *TARGET, *options, "--keep-layers", "-o", folder / "layers.npuc")
    files = ["--input", home / "samples", "--output", folder / "out", "--dump", folder / "dump"]
    assert "is simulated" in run_program(*runner, folder / "layers.npuc", *files).stderr
    assert contents(folder / "dump") == contents(home / "dump")
    assert contents(folder / "out") == contents(home / "out")


def test_the_runner_dumps_what_npuc_run_does(home, tmp_path):
    dump_with([RUNNER], home, tmp_path, "--cpu", "host")
    result = against(home, tmp_path / "dump", 0)
    assert "of 2 sample(s) have the same bits" in result.stdout and "from the simulator" in result.stderr


def test_the_runner_says_what_is_wrong(home, tmp_path):
    model, out = tmp_path / "m.npuc", ["--output", tmp_path / "out"]
    npuc("compile", home / "m.onnx", *TARGET, "--cpu", "host", "-o", model)
    samples = ["--input", home / "samples"]
    for words, status, message in [
        ([], 2, "the model is missing"),
        ([model, *samples, "--output"], 2, "--output needs a value"),
        ([model, *samples, *out, "--threads", "0"], 2, "expected a number"),
        ([model, *out], 1, "the model takes 'image' float32[1,8,12,12]"),
        ([model, *samples, *out, "--dump", tmp_path / "dump"], 1, "--keep-layers"),
        ([home / "m.onnx", *samples, *out], 1, "not a compiled npuc model"),
    ]:
        assert message in run_program(RUNNER, *words, status=status).stderr
    absent = {**os.environ, "NPUC_NPU": str(tmp_path / "ethosu0")}
    assert "no such file" in run_program(RUNNER, model, *samples, *out, status=1, env=absent).stderr
    assert not (tmp_path / "out").exists()


def layer_files(dump, sample):
    return [path for path in sorted((dump / str(sample)).glob("0*.npy")) if np.load(path).dtype == np.int8]


def spoil(path, position, change):
    array = np.load(path)
    array[position] += change if array[position] < 0 else -change
    np.save(path, array)


def test_the_earliest_difference_of_any_sample_is_named(home, dump):
    spoil(next((dump / "0").glob("*-norm0_out.npy")), (0, 0, 0, 0), 1)
    assert "'norm0' (InstanceNormalization), on the CPU" in against(home, dump, 3).stderr
    second = layer_files(dump, 1)[2]
    spoil(second, (0, 3, 2, 1), 2)
    spoil(second, (0, 7, 0, 0), 9)
    message = against(home, dump, 3).stderr
    assert (
        f"'long1' (Conv), on the NPU: 2 of 1152 elements differ, by up to 9; at [0,3,2,1], {second} has"
        in message
    )
    assert "all earlier layers agree" in message
    layer_files(dump, 1)[1].unlink()
    assert "so the fault may lie earlier" in against(home, dump, 3).stderr


def test_a_partial_or_foreign_folder_never_passes(home, dump):
    assert "is not a folder" in against(home, dump / "absent", 1).stderr
    assert "has no build.txt" in against(home, home / "out", 1).stderr
    assert "a dump of another build" in against(home, dump, 1, "--target", "ethos-u55-128").stderr
    file = layer_files(dump, 1)[3]
    np.save(file, np.zeros(3, np.int8))
    assert f"{file}: holds int8[3], but the layer is int8[1,8,12,12]" in against(home, dump, 1).stderr
    file.unlink()
    assert f"lacks 1 file(s), first 1/{file.name}" in against(home, dump, 1).stderr
    (dump / "0" / "input-0.npy").unlink()
    assert "input-0.npy" in against(home, dump, 1).stderr
    for sample in "01":
        shutil.rmtree(dump / sample)
    assert "has no samples" in against(home, dump, 1).stderr


def test_only_the_latest_dumps_samples_count_and_all_of_them(home, dump, tmp_path):
    shutil.move(dump / "1", tmp_path / "1")
    assert "has 1 of 2 samples" in against(home, dump, 1).stderr
    shutil.move(tmp_path / "1", dump / "1")
    spoil(layer_files(dump, 1)[0], (0, 0, 0, 0), 1)
    files = ["--input", home / "samples" / "0.npy", "--output", tmp_path / "out", "--dump", dump]
    npuc("run", home / "m.onnx", *TARGET, *files)
    assert "of 1 sample(s)" in against(home, dump, 0).stdout


def test_other_weights_on_the_cpu_are_another_model_and_no_fault(tmp_path):
    for name, weight in {"old": 2.0, "m": 3.0}.items():
        model = Model()
        model.save(tmp_path / f"{name}.onnx", model.node("Mul", model.input([4]), weight))
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    npuc("run", "old.onnx", *TARGET, "--input", "x.npy", "--output", "out", "--dump", "dump", cwd=tmp_path)
    assert "a dump of another build" in against(tmp_path, tmp_path / "dump", 1).stderr


def test_the_static_runner_gives_the_same_bits_on_aarch64(home, tmp_path):
    run_program(ROOT / "scripts" / "cross-build", "--runtime-only", BUILD / "aarch64-runtime")
    runner = [*QEMU, BUILD / "aarch64-runtime" / "bin" / "npuc-run"]
    dump_with(runner, home, tmp_path)
    assert "CPU: aarch64-dotprod" in (tmp_path / "dump" / "build.txt").read_text()
    against(home, tmp_path / "dump", 0)
    npuc("compile", home / "m.onnx", *TARGET, "--cache-dir", tmp_path / "cache")
    (cached,) = (tmp_path / "cache").rglob("*.npuc")
    run_program(*runner, cached, "--input", home / "samples", "--output", tmp_path / "cached")
    assert contents(tmp_path / "cached") == contents(home / "out")


def onnxruntime_for_aarch64():
    folder = CACHES / f"onnxruntime-aarch64-{onnxruntime.__version__}"
    if not list(folder.glob("*.whl")):
        wanted = ["--platform", "manylinux_2_28_aarch64", f"onnxruntime=={onnxruntime.__version__}"]
        run_program(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, *wanted)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return wheel.extract(next(name for name in wheel.namelist() if "/libonnxruntime.so" in name), CROSS)


def board_root(folder):
    """What QEMU lays over this machine's files. ONNX Runtime crashes on an x86 /proc/cpuinfo."""
    (folder / "proc").mkdir(parents=True)
    (folder / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    core = "Features\t: fp asimd asimddp\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    core += "CPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n\n"
    (folder / "proc" / "cpuinfo").write_text(
        "".join(f"processor\t: {i}\n{core}" for i in range(os.cpu_count()))
    )
    return folder


@pytest.mark.slow
def test_a_cache_from_this_machine_is_hit_on_aarch64(home, tmp_path):
    run_program(ROOT / "scripts" / "cross-build", CROSS)
    libraries = CACHES / "debian-12-arm64"
    path = f"LD_LIBRARY_PATH={libraries}/usr/lib/aarch64-linux-gnu:{libraries}/lib/aarch64-linux-gnu"
    board = [*QEMU, "-L", board_root(tmp_path / "root"), "-E", path]
    cache = ["--cache-dir", tmp_path / "cache"]
    npuc("compile", home / "m.onnx", *TARGET, *cache)
    files = ["--input", home / "samples", "--output", tmp_path / "out"]
    run_program(
        *board, CROSS / "bin" / "npuc", "run", home / "m.onnx", *TARGET, *cache, "--require-cache-hit", *files
    )
    assert contents(tmp_path / "out") == contents(home / "out")

    (header,) = CACHES.glob("onnxruntime-1.*/include/**/onnxruntime_c_api.h")
    sources = [
        ROOT / "tests/provider/session.c",
        ROOT / "formats/npy.c",
        CROSS / "base/libnpuc_base.a",
        "-lm",
    ]
    includes = [f"-I{folder}" for folder in (ROOT, ROOT / "include", header.parent)]
    session, sample = tmp_path / "session", tmp_path / "x.npy"
    run_program("clang-19", "--target=aarch64-linux-gnu", "-fuse-ld=lld", *includes, *sources, "-o", session)
    model, feeds = split_network(tmp_path / "x.onnx", input_name="x")
    np.save(sample, feeds["x"])
    manifest = {"cache_dir": "cache", "targets": ["imx93"], "models": [str(model)]}
    npuc("prebuild", write_json(tmp_path / "manifest.json", manifest))
    npuc("run", model, *TARGET, "--no-cache", "--input", sample, "--output", tmp_path / "wanted")
    plugin = [onnxruntime_for_aarch64(), CROSS / "lib" / "libonnxruntime_ep_npuc.so", "NpucExecutionProvider"]
    options = ["device=imx93", f"cache_dir={tmp_path / 'cache'}", "require_cache_hit=1", "log_level=info"]
    assert "cache hit" in run_program(*board, session, *plugin, "path", model, *options, "--", sample).stderr
    assert Path(f"{sample}.out").read_bytes() == np.load(tmp_path / "wanted" / "output_0_0.npy").tobytes()
