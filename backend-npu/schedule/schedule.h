/* backend-npu/schedule/schedule.h: one way to run a network, and the stages that fill it in: its groups,
 * their addresses, their steps, the transfers beside those, and the commands. It lives in its own arena. */
#ifndef NPUC_BACKEND_NPU_SCHEDULE_SCHEDULE_H
#define NPUC_BACKEND_NPU_SCHEDULE_SCHEDULE_H

#include "backend-npu/schedule/grouping.h"
#include "backend-npu/schedule/kernel.h"

/* A DMA that brings a table, weights or an input to where steps read them. */
typedef struct npuc_npu_transfer {
    npuc_ethos_dma dma;
    size_t first_step, last_step; /* that read it */
    /* If other layers have the same weights: a fetch that serves them all, should there be room to keep it.
     */
    struct npuc_npu_transfer *lasting;
    size_t earliest_step; /* of a table: the step before which its slots fall free */

    bool is_issued;      /* If it never is, its steps read the source. */
    size_t next_step;    /* the step before which it is issued */
    bool joins_previous; /* It continues the transfer issued before it at both ends, so one DMA does both. */
    double end_cycle;    /* roughly */
} npuc_npu_transfer;

typedef NPUC_LIST(npuc_npu_transfer *) npuc_npu_transfer_list;

/* One kernel operation: a stripe of a slice of a piece of a layer. */
typedef struct npuc_npu_step {
    npuc_npu_layer *layer;
    const npuc_npu_operation *piece;
    int64_t first_row, rows;
    size_t slice;
    npuc_npu_transfer *table, *weights, *input; /* each may be NULL */
} npuc_npu_step;

/* The steps of a layer's group. */
typedef struct npuc_npu_step_range {
    size_t first, end;
} npuc_npu_step_range;

struct npuc_npu_schedule {
    npuc_arena *arena;
    npuc_npu_network *network;
    npuc_npu_grouping grouping;
    const npuc_npu_choice **layer_choices;
    npuc_npu_home *homes; /* by buffer */
    NPUC_LIST(npuc_npu_step) steps;
    npuc_npu_step_range *layer_steps;
    npuc_npu_transfer_list wanted, issued; /* in the order of their first steps, and of their commands */
    uint64_t memory_bytes[NPUC_MEMORY_COUNT];
    bool lacked_room; /* for some transfer, when the DMA had the time for it */
};

static inline npuc_memory npuc_npu_memory_of(int region)
{
    return region == NPUC_REGION_FAST ? NPUC_MEMORY_FAST : NPUC_MEMORY_ARENA;
}

/* addresses.c: fills `layer_choices`, `homes` and `memory_bytes`, and tries hard while the SRAM is above
 * `sram_bytes`. */
NPUC_MUST_USE npuc_status npuc_npu_place_buffers(npuc_npu_schedule *schedule, int64_t sram_bytes,
                                                 npuc_error *err);

/* steps.c: fills `steps`, `layer_steps` and `wanted`. */
NPUC_MUST_USE npuc_status npuc_npu_list_steps(npuc_npu_schedule *schedule, npuc_error *err);
/* Which of a step's operands lie outside SRAM, given the transfers that have been issued so far. */
unsigned npuc_npu_slow_operands(const npuc_npu_schedule *schedule, const npuc_npu_step *step);
npuc_npu_step_range npuc_npu_stream_steps(const npuc_npu_schedule *schedule, size_t stream);

/* repeats.c: sets `lasting` in the transfers that are `wanted`. */
NPUC_MUST_USE npuc_status npuc_npu_link_repeats(npuc_npu_schedule *schedule, npuc_error *err);

/* tables.c: gives the tables of some steps their slots in SHRAM, and lists their loads in order. */
NPUC_MUST_USE npuc_status npuc_npu_list_table_loads(npuc_npu_schedule *schedule, npuc_npu_step_range steps,
                                                    npuc_npu_transfer_list *loads, npuc_error *err);

/* prefetch.c: issues transfers, into the gaps that the buffers leave in the first `sram_bytes` of SRAM. */
NPUC_MUST_USE npuc_status npuc_npu_issue_transfers(npuc_npu_schedule *schedule, int64_t sram_bytes,
                                                   npuc_error *err);

/* emit.c: the driver payload and the estimate of each stream. */
NPUC_MUST_USE npuc_status npuc_npu_emit(const npuc_npu_schedule *schedule, npuc_npu_stream *streams,
                                        npuc_error *err);

#endif
