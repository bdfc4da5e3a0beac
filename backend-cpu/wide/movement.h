/* backend-cpu/wide/movement.h: copies between strided tensors of one shape, for views and concatenations. */
#ifndef NPUC_BACKEND_CPU_WIDE_MOVEMENT_H
#define NPUC_BACKEND_CPU_WIDE_MOVEMENT_H

#include "backend-cpu/wide/strided.h"

typedef struct npuc_movement {
    const npuc_node *node;
    npuc_strided from, to;
    npuc_cpu_place from_place, to_place; /* of their first elements */
} npuc_movement;

NPUC_MUST_USE npuc_status npuc_movement_emit(npuc_cpu_lowering *lowering, const npuc_movement *movement);

npuc_cpu_tuned_lowering npuc_cpu_lower_view, npuc_cpu_lower_concat, npuc_cpu_lower_table;

#endif
