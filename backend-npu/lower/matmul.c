/* Matrix products, by which of the two operands is constant. */
#include "backend-npu/lower/convolution.h"
#include "backend-npu/lower/families.h"

void npuc_npu_lower_matmul(npuc_npu_lowering *lowering)
{
    npuc_npu_view input, result;
    if (!npuc_npu_quantized_ends(lowering, &input, &result))
        return;
    const npuc_type *weights = &npuc_node_input(lowering->node, 1)->type;
    int64_t matrices = npuc_type_product(weights, 0, weights->rank - 2);
    if (matrices > 1 && npuc_node_is_constant(npuc_node_input(lowering->node, 1)))
        npuc_npu_set_verdict(lowering, npuc_reject(NPUC_RULE_WEIGHTS, "use one MatMul for each matrix",
                                                   "its weights are a batch of %lld matrices; %s takes one",
                                                   (long long)matrices, lowering->target_name));
    else
        npuc_npu_multiply_by_weights(lowering, &input, &result);
}
