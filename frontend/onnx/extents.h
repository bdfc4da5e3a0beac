/* frontend/onnx/extents.h: values whose size along one axis depends on the data.
 *
 * The IR knows only static shapes, so such a value has a capacity along that axis, of which a number of
 * positions, its extent, hold results. The rest hold numbers of no meaning. An operator is imported as if
 * they were results, and then each node that it made is asked what becomes of the axis. If that has no
 * answer, the operator is refused. A capacity is at least 2, so that it is never taken for an axis that
 * broadcasts. Failures go to the builder. */
#ifndef NPUC_FRONTEND_ONNX_EXTENTS_H
#define NPUC_FRONTEND_ONNX_EXTENTS_H

#include "frontend/onnx/scope.h"

enum {
    NPUC_ONNX_LEAST_CAPACITY = 2
};

/* x may be NULL. */
npuc_onnx_extent npuc_onnx_extent_of(npuc_onnx_scope *scope, const npuc_node *x);
void npuc_onnx_set_extent(npuc_onnx_scope *scope, const npuc_node *x, npuc_onnx_extent extent);

/* The size of an axis of x when the model runs, as an int64 without axes. */
npuc_node *npuc_onnx_size_of_axis(npuc_onnx_scope *scope, const npuc_node *x, int axis);

/* x with `value` in the positions that hold no results; x itself if it is static. */
npuc_node *npuc_onnx_fill_spare(npuc_onnx_scope *scope, npuc_node *x, double value);

/* Whether all is well, and x is static or varies along `axis`, which is -1 if none may. */
bool npuc_onnx_require_extent(npuc_onnx_call *call, const npuc_node *x, int axis);

/* The first `count` positions of x along an axis. The importer that calls this answers for the extents of all
 * nodes that it has made. A constant count gives a static value. */
npuc_node *npuc_onnx_vary(npuc_onnx_call *call, npuc_node *x, int axis, npuc_node *count);

/* These go around an operator's importer. The second is in extent_rules.c. */
void npuc_onnx_extents_begin(npuc_onnx_call *call, uint32_t source);
void npuc_onnx_extents_end(npuc_onnx_call *call);

/* The node to make output `index` of the model from, as npuc_extent describes it; and, after the last of
 * those, the outputs that hold the extents. */
npuc_node *npuc_onnx_pack_output(npuc_onnx_scope *scope, const npuc_onnx_value *value, size_t index);
void npuc_onnx_output_extents(npuc_onnx_scope *scope);

#endif
