"""The code generator's linker and support routines, on every CPU level."""

import numpy as np
import pytest

from support import artifacts, tool
from support.cpu_levels import FIRMWARE, assert_same_bits, every_level, run_on_core

COUNT = 700


def link(level, folder, source, status=0):
    level.clang("-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-c", source, "-o", folder / "probe.o")
    return tool(
        "link_image", folder / "image", "probe", folder / "probe.o", *level.support_objects, status=status
    )


def make_operands():
    """Numbers of every size, after those at which a rounding changes."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-(2**63), 2**63, COUNT) >> rng.integers(0, 64, COUNT) for _ in range(2))
    b[b == 0] = 1
    a[:6] = [-(2**63), 2**63 - 1, 2**60 + 2**36 + 1, 2**60 + 2**36, -(2**60 + 3 * 2**36 - 1), 2**53 + 1]
    b[:3] = [1, -1, -(2**63)]
    x = rng.uniform(-1, 1, COUNT) * 2.0 ** rng.integers(-4, 63, COUNT)
    x[:10] = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -0.75, 2**52 - 0.5, 2**32, 2**32 - 0.5]
    return a, b, x


def expected_integers(a, b, x):
    unsigned_a, unsigned_b, f = a.view(np.uint64), b.view(np.uint64), x.astype(np.float32)
    word = a.astype(np.uint32)
    primes = np.array([2, 3, 5, 7, 11, 13, 17, 19], np.uint32)
    choices = [
        word // 7,
        word * 3,
        word >> 5,
        ~word,
        word % 1000,
        word + primes[word % 8],
        np.full(COUNT, -1),
    ]
    rows = [(a - np.fmod(a, b)) // b, np.fmod(a, b), unsigned_a // unsigned_b, unsigned_a % unsigned_b]
    rows += [x, f, abs(x * 2).astype(np.uint64), abs(f * 2).astype(np.uint64)]
    return np.stack([row.astype(np.int64) for row in [*rows, np.choose(np.arange(COUNT) % 7, choices)]])


def expected_reals(a, x):
    unsigned_a, f = a.view(np.uint64), x.astype(np.float32)
    roundings = [np.rint, np.floor, np.ceil, np.trunc]
    rows = [a, unsigned_a, a.astype(np.float32), unsigned_a.astype(np.float32), np.rint(x), np.rint(x)]
    rows += [rounding(values) for values in (x, f) for rounding in roundings]
    return np.stack([row.astype(np.float64) for row in rows])


def expected_memory(size):
    memory = np.arange(256, dtype=np.uint8)
    for to, source in [(151, 2), (3, 0), (140, 145)]:
        memory[to : to + size] = memory[source : source + size].copy()
    memory[60 : 60 + size // 2] = size // 2
    memory[113 : 113 + size // 4] = 0
    return memory


@every_level
def test_calls_and_tables_give_numpys_bits(level, tmp_path):
    entry = int(link(level, tmp_path, FIRMWARE / "probe.c").stdout)
    a, b, x = inputs = make_operands()
    memory = np.stack([expected_memory(item % 100) for item in range(COUNT)])
    expected = [expected_integers(a, b, x), expected_reals(a, x), memory]
    image = (tmp_path / "image").read_bytes()
    (tmp_path / "model.npuc").write_bytes(
        artifacts.one_call(level.number, image, entry, COUNT, inputs, expected)
    )
    assert_same_bits(run_on_core(level, tmp_path, inputs), expected)


@every_level
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("float sinf(float); float probe(float x) { return sinf(x); }", "needs 'sinf'"),
        ("int probe(void) { static int calls; return ++calls; }", "needs writable data"),
        (
            'const char *const t[] = {"a", "b"}; const char *probe(int i) { return t[i]; }',
            "table of addresses",
        ),
        ('__asm__(".globl probe; probe: .long probe");', "has no place in a flat image"),
    ],
    ids=["undefined", "writable", "pointers", "absolute"],
)
def test_refuses_what_a_flat_image_cannot_hold(level, source, message, tmp_path):
    (tmp_path / "probe.c").write_text(source)
    assert message in link(level, tmp_path, tmp_path / "probe.c", status=1).stderr
