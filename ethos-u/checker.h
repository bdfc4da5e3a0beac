/* ethos-u/checker.h: the static checker's state, shared by the check*.c files only. */
#ifndef NPUC_ETHOS_CHECKER_H
#define NPUC_ETHOS_CHECKER_H

#include "ethos-u/check.h"
#include "ethos-u/footprint.h"

enum {
    /* Tables make SHRAM one more region. */
    CHECKER_SHRAM = NPUC_ETHOS_REGION_COUNT,
    CHECKER_REGIONS,
    /* The OFM, two inputs, a table, and weights and scales for each core. */
    CHECKER_MAX_ACCESSES = 4 + 2 * NPUC_ETHOS_MAX_CORES,
};

typedef struct checker_access {
    const char *name; /* "the IFM" */
    bool is_write;
    const npuc_ethos_feature_map *map; /* in the same operation; NULL for a plain range */
    npuc_ethos_footprint footprint;
} checker_access;

/* A kernel operation or a DMA. Accesses that are out of bounds have been reported and left out. */
typedef struct checker_operation {
    npuc_ethos_command command;
    int access_count;
    checker_access accesses[CHECKER_MAX_ACCESSES];
} checker_operation;

/* The operations of one kind that may still be running, and a free slot for the next. */
typedef struct checker_queue {
    checker_operation slots[NPUC_ETHOS_KERNELS_IN_FLIGHT + 1];
    size_t started;
    int in_flight, capacity;
} checker_queue;

typedef struct checker {
    const npuc_ethos_config *config;
    int64_t region_bytes[CHECKER_REGIONS];
    uint64_t *defined[CHECKER_REGIONS]; /* the bytes that hold data; NULL for region 0 */
    uint64_t *marks;                    /* for any writable region; empty between uses */
    int64_t work_left;                  /* Once this is negative, footprints are no longer walked. */
    checker_queue kernels, dmas;

    size_t word; /* of the operation being checked */
    npuc_arena *arena;
    npuc_ethos_violations violations;
    bool is_out_of_memory;
} checker;

void checker_report(checker *c, npuc_ethos_rule rule, const char *format, ...) NPUC_PRINTF(3, 4);

/* The rules that need only the operation's own registers. */
void checker_check_kernel_limits(checker *c, const npuc_ethos_kernel *kernel);
void checker_check_dma_limits(checker *c, const npuc_ethos_dma *dma);
void checker_check_block(checker *c, const npuc_ethos_kernel *kernel);

/* Lists and checks the operation's accesses, and records what it writes. */
void checker_check_memory(checker *c, checker_operation *operation);

/* The offset of a byte that both touch, or -1. Both are within bounds. */
int64_t checker_common_byte(checker *c, const npuc_ethos_footprint *a, const npuc_ethos_footprint *b);

/* Checks an operation against those in flight. */
void checker_check_hazards(checker *c, const checker_operation *operation);

/* Age 0 is the newest operation in flight, and age -1 the free slot. */
static inline checker_operation *checker_queue_at(checker_queue *queue, int age)
{
    return &queue->slots[(queue->started - (size_t)(age + 1)) % NPUC_COUNT(queue->slots)];
}

typedef struct checker_place_text {
    char text[64];
} checker_place_text;

/* "offset 4096 of region 1" */
checker_place_text checker_place(int region, int64_t offset);

#endif
