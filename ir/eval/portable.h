/* ir/eval/portable.h: says which portable kernels compute a node. Built natively those kernels are the
 * reference evaluator; built to bitcode they are the fallback on every CPU. Both go through this one plan. */
#ifndef NPUC_IR_EVAL_PORTABLE_H
#define NPUC_IR_EVAL_PORTABLE_H

#include "ir/eval/kernel.h"
#include "ir/graph.h"

typedef enum npuc_place_kind {
    NPUC_PLACE_OPERAND,   /* the node's operand `index` */
    NPUC_PLACE_RESULT,    /* the node's result */
    NPUC_PLACE_TEMPORARY, /* the plan's temporary `index` */
    NPUC_PLACE_DATA,      /* `size_bytes` constant bytes at `data`, such as per-channel scales */
} npuc_place_kind;

typedef struct npuc_place {
    npuc_place_kind kind;
    size_t index;
    const void *data;
    size_t size_bytes;
} npuc_place;

typedef struct npuc_portable_call {
    npuc_kernel_spec spec;
    npuc_kernel *native;
    npuc_place args[NPUC_KERNEL_MAX_ARGS]; /* the last one is written, the others are read */
    size_t arg_count;
    uint64_t cost; /* about how many arithmetic operations it takes, for deciding whether threads pay */
} npuc_portable_call;

/* Calls to make in order. A node with grids becomes dequantize, the float kernel, quantize. */
typedef struct npuc_portable_plan {
    NPUC_LIST(npuc_portable_call) calls;
    NPUC_LIST(size_t) temporary_bytes;
} npuc_portable_plan;

/* Plans any node for which npuc_node_is_work holds. The plan lives in `arena`. */
NPUC_MUST_USE npuc_status npuc_portable_plan_node(npuc_arena *arena, const npuc_node *node,
                                                  npuc_portable_plan *out_plan, npuc_error *err);

#endif
