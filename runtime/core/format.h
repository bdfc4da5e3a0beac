/* runtime/core/format.h: the stored form of a .npuc file, shared by its loader and its writer. Freestanding.
 *
 *     file = header, section_count * section entry, sections
 *
 * Numbers are little-endian, and every byte between sections is zero. A later release may add a kind of
 * section, or fields at the end of a record, without raising the version if an older reader is right to
 * ignore them. */
#ifndef NPUC_RUNTIME_CORE_FORMAT_H
#define NPUC_RUNTIME_CORE_FORMAT_H

#include "runtime/core/artifact.h"

/* The first byte is not text, and the line ending shows up a transfer in text mode. */
#define NPUC_ARTIFACT_MAGIC "\x89NPUC\r\n\x1a"

/* This layout holds for every version. */
typedef struct npuc_stored_header {
    uint8_t magic[8];
    uint64_t checksum; /* of all that follows it */
    uint32_t version;  /* the oldest reader that understands the file */
    uint32_t section_count;
    uint64_t file_bytes;
} npuc_stored_header;

enum {
    NPUC_CHECKSUMMED_FROM = offsetof(npuc_stored_header, version),
    NPUC_PAYLOAD_ALIGNMENT = 16,
};

/* A kind occurs at most once. A section that is absent is empty. */
typedef enum npuc_section_kind {
    NPUC_SECTION_INFO = 0,
    NPUC_SECTION_STRINGS = 1,
    NPUC_SECTION_INPUTS = 2, /* These three are in the order of npuc_tensor_role. */
    NPUC_SECTION_OUTPUTS = 3,
    NPUC_SECTION_LAYERS = 4,
    NPUC_SECTION_STEPS = 5,
    NPUC_SECTION_PAYLOADS = 6,
    NPUC_SECTION_CODE = 7,
    NPUC_SECTION_NPU_CONSTANTS = 8,
    NPUC_SECTION_CPU_CONSTANTS = 9,
    NPUC_SECTION_REPORT = 10,
    NPUC_SECTION_EXTENTS = 11, /* A file in which this is not empty has version 2. */
    NPUC_SECTION_KIND_COUNT
} npuc_section_kind;

typedef struct npuc_stored_section {
    uint32_t kind;
    uint32_t record_bytes; /* 1 for a section of plain bytes */
    uint64_t offset, size_bytes;
} npuc_stored_section;

typedef struct npuc_stored_port {
    double bytes_per_cycle;
    int32_t read_latency_cycles, write_latency_cycles, burst_bytes, max_reads, max_writes, reserved;
} npuc_stored_port;

/* Here and below, a name is the offset of a zero-terminated text in the strings. */
typedef struct npuc_stored_info {
    uint32_t target_name, cpu_level, npu_config_word, arena_in_sram;
    uint64_t arena_bytes, fast_bytes;
    uint32_t scratch_bytes;
    uint32_t region_ports; /* Bit r is the port of region r. */
    double clock_hz;
    npuc_stored_port ports[NPUC_ETHOS_PORT_COUNT];
} npuc_stored_info;

typedef struct npuc_stored_tensor {
    uint32_t name, tag, dtype, rank;
    uint32_t dims[NPUC_MAX_RANK];
    uint64_t offset;
    float scale;
    int32_t zero_point;
} npuc_stored_tensor;

typedef struct npuc_stored_extent {
    uint32_t output, axis;
    uint64_t offset;
} npuc_stored_extent;

typedef struct npuc_stored_step {
    uint32_t kind, name;
    uint64_t offset, size_bytes; /* of a payload in the payloads, or of an entry in the code with size 0 */
    uint32_t work_items, min_items_per_task, arg_count, reserved;
    uint8_t arg_spaces[NPUC_STEP_MAX_ARGS];
    uint64_t arg_offsets[NPUC_STEP_MAX_ARGS];
} npuc_stored_step;

_Static_assert(sizeof(npuc_stored_header) == 32 && sizeof(npuc_stored_section) == 24 &&
                   sizeof(npuc_stored_info) == 112 && sizeof(npuc_stored_tensor) == 64 &&
                   sizeof(npuc_stored_step) == 112 && sizeof(npuc_stored_extent) == 16,
               "the records have no hidden padding, and their sizes are part of the format");

#endif
