/* ir/infer.h: the type rule of each operator, for the operator table. All fail with NPUC_BAD_MODEL. */
#ifndef NPUC_IR_INFER_H
#define NPUC_IR_INFER_H

#include "ir/ops.h"

typedef npuc_status npuc_infer(const npuc_attrs *attrs, const npuc_type *inputs, size_t input_count,
                               npuc_type *out_type, npuc_error *err);

npuc_infer npuc_infer_same, npuc_infer_cast, npuc_infer_table, npuc_infer_unary, npuc_infer_binary,
    npuc_infer_select;
npuc_infer npuc_infer_conv, npuc_infer_conv_transpose, npuc_infer_max_pool, npuc_infer_average_pool,
    npuc_infer_matmul, npuc_infer_reduce, npuc_infer_softmax, npuc_infer_resize;
npuc_infer npuc_infer_reshape, npuc_infer_view, npuc_infer_concat, npuc_infer_pad, npuc_infer_gather,
    npuc_infer_bitcast;
npuc_infer npuc_infer_cumulate, npuc_infer_sort, npuc_infer_scatter, npuc_infer_suppress,
    npuc_infer_roi_align;

/* Checks that the rules share. */
npuc_status npuc_require_same_dtype(const npuc_type *inputs, size_t input_count, npuc_error *err);
npuc_status npuc_require_float(const npuc_type *type, npuc_error *err);
npuc_status npuc_require_axis(int64_t axis, const npuc_type *type, npuc_error *err);

/* That the attribute has `count` entries, each from `min` to NPUC_MAX_ELEMENTS. */
npuc_status npuc_require_list(const char *name, const npuc_ints *list, int count, int64_t min,
                              npuc_error *err);

/* Widens axes 0 to `axis_count` - 1 of `result` by those of `other`. */
npuc_status npuc_broadcast_axes(npuc_type *result, const npuc_type *other, int axis_count, npuc_error *err);

#endif
