/* ethos-u/check.h: the static checker. It finds what running a stream one command at a time cannot show:
 * missing waits, a BLOCKDEP that is too large, a bad SHRAM layout, and accesses outside or before their data.
 * It is safe on any bytes and reads no memory but the stream. docs/checker.md lists the rules. */
#ifndef NPUC_ETHOS_CHECK_H
#define NPUC_ETHOS_CHECK_H

#include "base/arena.h"
#include "ethos-u/decode.h"

typedef enum npuc_ethos_rule {
    NPUC_ETHOS_RULE_DECODE, /* Checking ends at a command that has no meaning. */
    NPUC_ETHOS_RULE_STOP,
    NPUC_ETHOS_RULE_LIMIT,
    NPUC_ETHOS_RULE_BLOCK,
    NPUC_ETHOS_RULE_SHRAM,
    NPUC_ETHOS_RULE_ALIGNMENT,
    NPUC_ETHOS_RULE_BOUNDS,
    NPUC_ETHOS_RULE_READ_ONLY,
    NPUC_ETHOS_RULE_UNDEFINED,
    NPUC_ETHOS_RULE_OVERLAP,
    NPUC_ETHOS_RULE_TABLE,
    NPUC_ETHOS_RULE_DMA_WAIT,
    NPUC_ETHOS_RULE_KERNEL_WAIT,
    NPUC_ETHOS_RULE_BLOCKDEP,
    NPUC_ETHOS_RULE_COUNT
} npuc_ethos_rule;

/* "dma-wait" */
const char *npuc_ethos_rule_name(npuc_ethos_rule rule);

/* The memory that a stream is given. Region 0 is read-only and wholly defined. */
typedef struct npuc_ethos_memory {
    size_t region_bytes[NPUC_ETHOS_REGION_COUNT];
    const npuc_ethos_range *defined; /* what else holds data when the stream starts: its inputs */
    size_t defined_count;
} npuc_ethos_memory;

typedef struct npuc_ethos_violation {
    npuc_ethos_rule rule;
    size_t word;         /* the offset of the operation in the stream */
    const char *message; /* without the rule and the offset */
} npuc_ethos_violation;

enum {
    NPUC_ETHOS_MAX_VIOLATIONS = 100 /* Checking ends after this many. */
};

typedef NPUC_LIST(npuc_ethos_violation) npuc_ethos_violations;

/* Lists the violations in stream order, in `arena`. They are results, not errors: the call fails only if
 * memory runs out, or with NPUC_UNSUPPORTED if the stream's accesses are too scattered to follow. */
NPUC_MUST_USE npuc_status npuc_ethos_check(npuc_arena *arena, const npuc_ethos_stream *stream,
                                           const npuc_ethos_memory *memory,
                                           npuc_ethos_violations *out_violations, npuc_error *err);

#endif
