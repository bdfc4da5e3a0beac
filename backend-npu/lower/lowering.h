/* backend-npu/lower/lowering.h: the state that all lowerings share, and their access to tensors.
 *
 * The first rejection is remembered, and from then on no operation is added. So a lowering may run on after a
 * failed call; it need only stop before it would use a value that a failed check was to vouch for. */
#ifndef NPUC_BACKEND_NPU_LOWER_LOWERING_H
#define NPUC_BACKEND_NPU_LOWER_LOWERING_H

#include "backend-npu/limits.h"
#include "backend-npu/lower/view.h"
#include "partition/verdict.h"
#include "targets/target.h"

/* Set the first three fields and zero the rest. */
typedef struct npuc_npu_lowering {
    npuc_arena *arena;
    const char *target_name;
    const npuc_target *target; /* to choose between equal forms by their speed; NULL takes the plainest */
    npuc_npu_program program;
    npuc_verdict verdict;
    bool out_of_memory;

    /* Of the node in hand. */
    const npuc_node *node;
    const npuc_node *owner; /* the same, but it stays while `node` is a stand-in with other weights */
    size_t first_operation;
    int64_t most_operations, error_bound;

    npuc_npu_tensor spare; /* stands in for a tensor that could not be allocated */
} npuc_npu_lowering;

/* Adds the operations of one node to the program. Returns false if it is rejected or memory runs out. */
bool npuc_npu_lower(npuc_npu_lowering *lowering, const npuc_node *node);

static inline bool npuc_npu_failed(const npuc_npu_lowering *lowering)
{
    return lowering->verdict.rule != NPUC_RULE_NONE;
}

/* Records a rejection, given as to npuc_reject, and yields false. */
#define npuc_npu_refuse(lowering, ...) (npuc_npu_set_verdict(lowering, npuc_reject(__VA_ARGS__)), false)
void npuc_npu_set_verdict(npuc_npu_lowering *lowering, npuc_verdict verdict);

/* Rejects the node because nothing lowers its operator or function. */
void npuc_npu_refuse_operator(npuc_npu_lowering *lowering);

/* Rejects arithmetic on integers that have no grid, and returns false. */
bool npuc_npu_refuse_plain_integers(npuc_npu_lowering *lowering);

/* Zeroed memory that lives as long as the program. Running out counts as a rejection. */
void *npuc_npu_alloc(npuc_npu_lowering *lowering, size_t count, size_t item_size);
void npuc_npu_run_out_of_memory(npuc_npu_lowering *lowering);

/* Rejects the node unless it may have `count` more operations. */
bool npuc_npu_has_room(npuc_npu_lowering *lowering, int64_t count);
void npuc_npu_add(npuc_npu_lowering *lowering, const npuc_npu_operation *operation);

/* Whether an operand or the result is fit to be a feature map: 8- or 16-bit integers with one scale, if any.
 * `role` is how a message names it. */
bool npuc_npu_accepts(npuc_npu_lowering *lowering, const npuc_type *type, const npuc_grid *grid,
                      const char *role);

/* Dense views of the node's operands and result. uint16 appears as int16, with its zero point moved.
 * They reject what npuc_npu_accepts does. */
bool npuc_npu_operand(npuc_npu_lowering *lowering, size_t index, npuc_npu_view *out_view);
bool npuc_npu_result(npuc_npu_lowering *lowering, npuc_npu_view *out_view);

/* The same for integers of any width, as plain ones of the type `part`, which is no wider. An added last axis
 * holds the parts of one element, lowest first. */
bool npuc_npu_operand_bits(npuc_npu_lowering *lowering, size_t index, npuc_dtype part,
                           npuc_npu_view *out_view);
bool npuc_npu_result_bits(npuc_npu_lowering *lowering, npuc_dtype part, npuc_npu_view *out_view);

/* Sets the error bound of a node whose result can be off by `steps` before it is rounded, or rejects the
 * node. */
bool npuc_npu_state_error(npuc_npu_lowering *lowering, double steps, const npuc_npu_view *result,
                          const char *cause);

/* The first operand and the result of a node that does arithmetic, and so needs a grid on both. */
bool npuc_npu_quantized_ends(npuc_npu_lowering *lowering, npuc_npu_view *out_input,
                             npuc_npu_view *out_result);

/* If the result is uint16, writes it from its signed twin. */
void npuc_npu_finish_result(npuc_npu_lowering *lowering);

/* New dense tensors with the shape, type and meaning of `like`. The constant borrows `data`. */
npuc_npu_view npuc_npu_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like);
npuc_npu_view npuc_npu_constant(npuc_npu_lowering *lowering, const npuc_npu_view *like, const void *data);

/* A new tensor of plain integers with the shape of `like`. */
npuc_npu_view npuc_npu_plain_scratch(npuc_npu_lowering *lowering, const npuc_npu_view *like,
                                     npuc_dtype dtype);

/* One plain integer, of the type and rank of `like`. */
npuc_npu_view npuc_npu_scalar(npuc_npu_lowering *lowering, const npuc_npu_view *like, int32_t value);

/* What uint16 numbers lose on their way to the hardware; 0 for other types. */
static inline int32_t npuc_npu_type_offset(npuc_dtype dtype)
{
    return dtype == NPUC_U16 ? 32768 : 0;
}

#endif
