"""A second writer of .npuc files, which follows docs/runtime.md and shares nothing with npuc's own.

It stays at version 1, so the tests that use it also show that such files still open.
"""

import struct

MASK = 2**64 - 1
DTYPES = {"float32": 0, "float64": 1, "uint8": 7, "int64": 12}


def checksum(data):
    def mix(value, word):
        product = (value ^ word) * 0x9E3779B97F4A7C15 & MASK
        return (product << 29 | product >> 35) & MASK

    lanes, total = list(range(1, 9)), 0
    for block in struct.iter_unpack("<8Q", data + bytes(64 - len(data) % 64)):
        lanes = [mix(lane, word) for lane, word in zip(lanes, block, strict=True)]
        total += sum(lanes)
    result = mix(len(data), total & MASK)
    for lane in lanes:
        result = mix(result, lane)
    return result


def one_call(level, code, entry, work_items, inputs, outputs):
    """An artifact that calls one function, on inputs and outputs like the given arrays."""
    offsets, records, arena_bytes = [], [], 0
    for array in [*inputs, *outputs]:
        dims = [*array.shape, *[0] * (8 - array.ndim)]
        records.append(
            struct.pack("<12IQfi", 0, 0, DTYPES[array.dtype.name], array.ndim, *dims, arena_bytes, 0, 0)
        )
        offsets.append(arena_bytes)
        arena_bytes += array.nbytes + -array.nbytes % 64
    arguments = [*offsets, *[0] * (8 - len(offsets))]
    sections = {
        0: (112, struct.pack("<4I2Q80x", 0, level, 0, 0, arena_bytes, 0)),
        1: (1, b"name\0"),
        2: (64, b"".join(records[: len(inputs)])),
        3: (64, b"".join(records[len(inputs) :])),
        5: (
            112,
            struct.pack("<2I2Q3I12x8Q", 1, 0, entry, 0, work_items, work_items, len(offsets), *arguments),
        ),
        7: (1, code),
    }
    table, body, body_at = b"", b"", 32 + 24 * len(sections)
    for kind, (record_bytes, data) in sections.items():
        body += bytes(-(body_at + len(body)) % 64)
        table += struct.pack("<2I2Q", kind, record_bytes, body_at + len(body), len(data))
        body += data
    covered = struct.pack("<2IQ", 1, len(sections), body_at + len(body)) + table + body
    return b"\x89NPUC\r\n\x1a" + struct.pack("<Q", checksum(covered)) + covered
