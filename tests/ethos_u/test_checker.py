"""The static checker must pass what Vela writes, and must fail the same streams once they are spoilt."""

import numpy as np
import pytest

from support import corpus_files, tflite_models, tool, vela
from support.tflite_builder import pack_model, unpack_model

NETWORKS = ["cascade-int8", "cascade-int16", "residual_network-int8", "table_chain-int8", "softmax-int8"]
MODES = ["Performance", "Size"]

DMA_WAIT, KERNEL_WAIT, PMU_MASK = 0x011, 0x012, 0x013
IFM_IB_END, OFM_REGION, AB_START, BLOCKDEP = 0x10D, 0x11F, 0x12D, 0x12F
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
            assert violations(vela.compile_model(path, configuration, optimise)) == [], (configuration, optimise)


def spoil(path, code, change):
    """Returns the file with `change` applied to each command word that has this code."""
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
    payload.data = words.view(np.uint8)
    return pack_model(model)


def remove(word):
    return PMU_MASK  # has no effect, and keeps the stream's length


def set_to(parameter):
    return lambda word: word & 0xFFFF | parameter << 16


SPOILS = {
    "no DMA_WAIT": ("residual_network-int8", DMA_WAIT, remove, "dma-wait"),
    "no KERNEL_WAIT": ("residual_network-int8", KERNEL_WAIT, remove, "kernel-wait"),
    "no weights loaded": ("residual_network-int8", DMA_START, remove, "undefined"),
    "no table loaded": ("table_chain-int8", DMA_START, remove, "table"),
    "largest BLOCKDEP": ("softmax-int8", BLOCKDEP, set_to(3), "blockdep"),
    "smaller IFM buffer": ("cascade-int8", IFM_IB_END, lambda word: word - (2 << 16), "shram"),
    "smaller accumulators": ("cascade-int8", AB_START, lambda word: word + (2 << 16), "shram"),
    "OFM in the constants": ("residual_network-int8", OFM_REGION, set_to(0), "read-only"),
    "OFM in no region": ("cascade-int8", OFM_REGION, set_to(5), "bounds"),
}


@pytest.mark.parametrize("configuration", vela.CONFIGURATIONS)
@pytest.mark.parametrize("how", SPOILS)
def test_fails_spoilt_streams(tmp_path, how, configuration):
    name, code, change, rule = SPOILS[how]
    spoilt = tmp_path / "spoilt.tflite"
    spoilt.write_bytes(spoil(vela.compile_model(tflite_models.generate(name), configuration), code, change))
    assert rule in [line.split()[0] for line in violations(spoilt)]
