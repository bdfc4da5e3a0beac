/* frontend/onnx/operators/attention.h: the steps that ONNX's attention operators and ONNX Runtime's share.
 * They work on [batch, heads, positions, features], and follow the builder's rules on failure and NULL
 * operands. */
#ifndef NPUC_FRONTEND_ONNX_OPERATORS_ATTENTION_H
#define NPUC_FRONTEND_ONNX_OPERATORS_ATTENTION_H

#include "frontend/onnx/operators/families.h"

/* From [batch, positions, heads * features], and back. A tensor that has its heads already stays as it is. */
npuc_node *npuc_onnx_split_heads(npuc_onnx_call *call, npuc_node *x, int64_t heads);
npuc_node *npuc_onnx_merge_heads(npuc_builder *b, npuc_node *x);

/* x after the past positions, if there are any. */
npuc_node *npuc_onnx_after_past(npuc_builder *b, npuc_node *past, npuc_node *x);

/* The scaled products of queries and keys, and the values summed under the softmax of scores. 16-bit floats
 * are widened. Several heads of queries may share one of keys and values. */
npuc_node *npuc_onnx_attention_scores(npuc_onnx_call *call, npuc_node *queries, npuc_node *keys);
npuc_node *npuc_onnx_attention_weights(npuc_builder *b, npuc_node *scores);
npuc_node *npuc_onnx_attend(npuc_builder *b, npuc_node *weights, npuc_node *values);

/* Applies the attribute `softcap`. */
npuc_node *npuc_onnx_cap_scores(npuc_onnx_call *call, npuc_node *scores);

/* Whether each key comes no later than each query, if `past` keys come before the first query's own. */
npuc_node *npuc_onnx_is_causal(npuc_builder *b, const npuc_node *scores, int64_t past);

/* Turns pairs among the first features of x by angles whose cosines and sines are [batch or 1, positions,
 * pairs]. */
npuc_node *npuc_onnx_rotate(npuc_onnx_call *call, npuc_node *x, npuc_node *cosines, npuc_node *sines,
                            bool interleaved);

#endif
