/* ir/eval/resize.h: the coordinate modes of a resize, for whoever works out its taps. */
#ifndef NPUC_IR_EVAL_RESIZE_H
#define NPUC_IR_EVAL_RESIZE_H

#include "ir/ops.h"

/* Where a position of the result lies in the operand, along an axis that goes from `in` elements to `out`. In
 * float32, as ONNX Runtime has it: which sample is nearest can depend on the rounding. */
float npuc_resize_source(npuc_resize_mapping mapping, float position, float scale, float in, float out);

/* Whether a nearest mode takes the later of two elements, at `weight` of the way to it. */
bool npuc_resize_takes_next(npuc_resize_mode mode, float weight);

#endif
