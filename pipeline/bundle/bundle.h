/* pipeline/bundle/bundle.h: what the parts of a bundle's export share. export.c fills it in and the writers
 * read it.
 *
 * In the text that a writer appends, '@' stands for the prefix, and the '$' of "$_" for it in capitals. A
 * model's own text enters only as an identifier or a literal from names.c, and neither holds those
 * characters. */
#ifndef NPUC_PIPELINE_BUNDLE_BUNDLE_H
#define NPUC_PIPELINE_BUNDLE_BUNDLE_H

#include "base/type.h"
#include "pipeline/bundle/export.h"
#include "runtime/core/artifact.h"

/* Near the start of every file, and so how an export knows its own. */
#define NPUC_BUNDLE_MARK "Written by npuc export"

enum {
    NPUC_BUNDLE_RESCALE_BITS = 30 /* after the binary point of a state's multiplier */
};

typedef struct npuc_bundle_port {
    npuc_tensor_info info;
    uint64_t offset;                   /* in the arena */
    const char *identifier, *capitals; /* unique among the ports of its role */
    const char *literal;               /* its name */
    int varying_axis;                  /* or -1 */
    uint64_t extent_offset;
    bool is_state;                  /* an input that a run fills in itself */
    size_t test_offset, test_bytes; /* of its elements in the self-test's section */
    int64_t test_extent;
} npuc_bundle_port;

typedef struct npuc_bundle_ports {
    const char *role, *role_capitals;
    npuc_bundle_port *items;
    size_t count;
} npuc_bundle_ports;

typedef struct npuc_bundle_state {
    const npuc_bundle_port *output, *input;
    bool is_rescaled;   /* Otherwise the bytes are copied. */
    int64_t multiplier; /* the output's scale over the input's */
} npuc_bundle_state;

typedef enum npuc_bundle_part {
    NPUC_PART_STREAMS,
    NPUC_PART_WEIGHTS,
    NPUC_PART_CODE,
    NPUC_PART_CONSTANTS,
    NPUC_PART_SELF_TEST,
    NPUC_PART_COUNT
} npuc_bundle_part;

/* Each part is one section of the object. */
typedef struct npuc_bundle_section {
    const char *symbol; /* NULL if the model has no use for the part */
    const char *name, *capitals;
    npuc_bytes contents;
} npuc_bundle_section;

typedef struct npuc_bundle {
    npuc_arena arena;
    const npuc_bundle_request *request;
    const npuc_artifact *artifact;
    const char *capitals; /* of the prefix */
    uint32_t id;          /* of the artifact. Files with different ones do not build together. */
    npuc_bundle_ports inputs, outputs;
    NPUC_LIST(npuc_bundle_state) states;
    npuc_bundle_section sections[NPUC_PART_COUNT];
    uint64_t scratch_offset, arena_bytes; /* The caller's arena ends with the CPU's scratch memory. */
} npuc_bundle;

static inline bool npuc_bundle_has(const npuc_bundle *bundle, npuc_bundle_part part)
{
    return bundle->sections[part].symbol != NULL;
}

/* names.c. What returns text gives NULL when memory runs out. */
const char *npuc_bundle_capitals(npuc_arena *arena, const char *identifier);
NPUC_MUST_USE npuc_status npuc_bundle_name_ports(npuc_arena *arena, npuc_bundle_ports *ports,
                                                 npuc_error *err);

/* Appends a C string literal, with its quotes, that may also stand in a comment. */
void npuc_bundle_append_literal(npuc_buffer *out, const char *text);

/* 16-bit floats are given as their bits, because C has no type for them. */
const char *npuc_bundle_c_type(npuc_dtype dtype);

/* state.c: pairs the ports that the request names, and refuses what cannot be carried over. */
NPUC_MUST_USE npuc_status npuc_bundle_find_states(npuc_bundle *bundle, npuc_error *err);

/* answer.c: runs the model on this machine, and gives the inputs and outputs one after another. */
NPUC_MUST_USE npuc_status npuc_bundle_find_answer(npuc_bundle *bundle, npuc_bytes *out_contents,
                                                  npuc_error *err);

void npuc_bundle_write_header(const npuc_bundle *bundle, npuc_buffer *out);
void npuc_bundle_write_source(const npuc_bundle *bundle, npuc_buffer *out);

/* The source's functions that call the static ones which source.c has written before them. */
void npuc_bundle_write_run(const npuc_bundle *bundle, npuc_buffer *out);
void npuc_bundle_write_self_test(const npuc_bundle *bundle, npuc_buffer *out);

#endif
