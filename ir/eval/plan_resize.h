/* ir/eval/plan_resize.h: where a resize reads, for back ends that must agree with the reference. */
#ifndef NPUC_IR_EVAL_PLAN_RESIZE_H
#define NPUC_IR_EVAL_PLAN_RESIZE_H

#include "ir/eval/kernels/params.h"
#include "ir/ops.h"

/* The source of one position of the result, along an axis of `in` inputs. The weight is that of the input
 * after `below`; it is 0 in the nearest modes and at the last input. */
npuc_sample npuc_resize_sample(const npuc_attrs *attrs, int axis, int64_t in, int64_t position);

#endif
