/* frontend/inputs.h: settles the static type of each input, from the model's declaration and the caller's
 * shapes, in the same way for every format. */
#ifndef NPUC_FRONTEND_INPUTS_H
#define NPUC_FRONTEND_INPUTS_H

#include "base/arena.h"
#include "ir/ops.h"

/* The shape to give an input. `name` is NULL if the model has only one. */
typedef struct npuc_input_shape {
    const char *name;
    npuc_ints dims;
} npuc_input_shape;

typedef struct npuc_declared_input {
    const char *name;
    npuc_dtype dtype;
    bool has_rank;
    npuc_ints dims;                     /* negative where the model leaves the size open */
    const char *symbols[NPUC_MAX_RANK]; /* of the open sizes that have a name; equal names are equal sizes */
} npuc_declared_input;

typedef struct npuc_bound_input {
    const char *name;
    npuc_type type;
} npuc_bound_input;

typedef NPUC_LIST(npuc_declared_input) npuc_declared_inputs;
typedef NPUC_LIST(npuc_bound_input) npuc_bound_inputs;

/* An open first dimension becomes 1, with a note; any other open dimension is an error that names the input
 * and the --shape to give. The list lives in `arena`. Messages start with `path`. */
NPUC_MUST_USE npuc_status npuc_inputs_bind(npuc_arena *arena, const char *path, npuc_declared_inputs declared,
                                           const npuc_input_shape *shapes, size_t shape_count,
                                           const npuc_log *log, npuc_bound_inputs *out_inputs,
                                           npuc_error *err);

/* Fails with the reason unless these sizes make a valid type. */
NPUC_MUST_USE npuc_status npuc_type_make(npuc_dtype dtype, const int64_t *dims, size_t rank,
                                         npuc_type *out_type, npuc_error *err);

#endif
