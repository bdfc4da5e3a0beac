"""The static checker must pass what Vela writes, and must fail the same streams once they are spoilt."""

import re

import numpy as np
import pytest

from bench import vela
from support import corpus_files, npuc, tflite_models, tool
from support.tflite_builder import pack_model, unpack_model

NETWORKS = ["cascade-int8", "cascade-int16", "residual_network-int8", "table_chain-int8", "softmax-int8"]
MODES = ["Performance", "Size"]

DMA_WAIT, KERNEL_WAIT, PMU_MASK = 0x011, 0x012, 0x013
IFM_HEIGHT0_M1, IFM_IB_END, OFM_REGION, AB_START, BLOCKDEP = 0x10B, 0x10D, 0x11F, 0x12D, 0x12F
DMA_START, HAS_DATA, HEADER_WORDS = 0x010, 0x4000, 8


def violations(path):
    return tool("ethos_analyse", "check", path).stdout.splitlines()


@pytest.mark.parametrize("optimise", MODES)
@pytest.mark.parametrize("configuration", vela.CONFIGURATIONS)
@pytest.mark.parametrize("name", NETWORKS)
def test_passes_networks(name, configuration, optimise):
    assert violations(vela.compile_model(tflite_models.generate(name), configuration, optimise)) == []


@pytest.mark.parametrize(("index", "name"), list(enumerate(tflite_models.NAMES)))
def test_passes_operators(index, name):
    configuration = vela.CONFIGURATIONS[index % len(vela.CONFIGURATIONS)]
    assert violations(vela.compile_model(tflite_models.generate(name), configuration)) == []


@pytest.mark.slow
@pytest.mark.parametrize("path", corpus_files("tflite*/*.tflite"))
def test_passes_the_corpus(path):
    for configuration in vela.CONFIGURATIONS:
        for optimise in MODES:
            assert violations(vela.compile_model(path, configuration, optimise)) == [], (
                configuration,
                optimise,
            )


def spoil(path, code, change):
    """The file with `change` applied to each command that has this code, or None if nothing changes."""
    model = unpack_model(path.read_bytes())
    graph = model.subgraphs[0]
    payload = model.buffers[graph.tensors[graph.operators[0].inputs[0]].buffer]
    words = payload.data.view("<u4").copy()
    at = HEADER_WORDS
    while at < len(words):
        word = int(words[at])
        if word & 0xFFFF == code:
            words[at] = change(word)
        at += 2 if word & HAS_DATA else 1
    if words.tobytes() == payload.data.tobytes():
        return None
    payload.data = words.view(np.uint8)
    return pack_model(model)


def remove(word):
    return PMU_MASK  # has no effect, and keeps the stream's length


def set_to(parameter):
    return lambda word: word & 0xFFFF | parameter << 16


SPOILS = {
    "no DMA_WAIT": (DMA_WAIT, remove, "dma-wait"),
    "no KERNEL_WAIT": (KERNEL_WAIT, remove, "kernel-wait"),
    "no DMA": (DMA_START, remove, "undefined", "table"),
    "smaller IFM buffer": (IFM_IB_END, lambda word: word - (2 << 16), "shram"),
    "smaller accumulators": (AB_START, lambda word: word + (2 << 16), "shram"),
    "OFM in the constants": (OFM_REGION, set_to(0), "read-only"),
    "OFM in no region": (OFM_REGION, set_to(5), "bounds"),
}


@pytest.mark.parametrize("configuration", vela.CONFIGURATIONS)
@pytest.mark.parametrize("how", SPOILS)
def test_fails_spoilt_streams(tmp_path, how, configuration):
    code, change, *rules = SPOILS[how]
    paths = {name: vela.compile_model(tflite_models.generate(name), configuration) for name in NETWORKS}
    spoilt = {name: contents for name, path in paths.items() if (contents := spoil(path, code, change))}
    assert spoilt
    for name, contents in spoilt.items():
        (tmp_path / name).write_bytes(contents)
        assert {line.split()[0] for line in violations(tmp_path / name)} & set(rules), name


@pytest.mark.parametrize("configuration", vela.CONFIGURATIONS)
def test_allows_no_larger_blockdep_than_vela_finds(tmp_path, configuration):
    """Vela sometimes settles for less than is safe, but not on the long chain of a softmax."""
    path, spoilt = (
        vela.compile_model(tflite_models.generate("softmax-int8"), configuration),
        tmp_path / "spoilt",
    )
    spoilt.write_bytes(spoil(path, BLOCKDEP, set_to(3)))
    limits = {}
    for line in violations(spoilt):
        word, limit = re.match(r"blockdep (\d+) .*?(?:at most|must be) (\d)", line).groups()
        limits[word] = min(limit, limits.get(word, limit))
    listing = tool("ethos_analyse", "list", path).stdout
    velas = dict(re.findall(r"(\d+)  (?:POOL|ELEMENTWISE).*?dependency (\d)", listing, re.DOTALL))
    assert len(limits) > 20
    assert limits == {word: velas[word] for word in limits}


def test_fails_spoilt_cascades_of_our_own(tmp_path):
    """Their rolling buffers are as small as they can be, so nothing may come sooner or wrap later."""
    source, path, spoilt = (tmp_path / name for name in ("source.tflite", "ours.tflite", "spoilt"))
    source.write_bytes(tflite_models.generate("cascade-int8"))
    npuc("export", source, "--target=ethos-u55-128", "--optimize=size", "--format=tflite", "-o", path)
    assert violations(path) == []
    for code, change, *rules in [
        (BLOCKDEP, set_to(3), "blockdep"),
        (IFM_HEIGHT0_M1, lambda word: word + (1 << 16), "undefined", "overlap", "bounds"),
    ]:
        spoilt.write_bytes(spoil(path, code, change))
        assert {line.split()[0] for line in violations(spoilt)} & set(rules), rules
