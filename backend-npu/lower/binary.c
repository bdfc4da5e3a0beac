/* Add, Sub, Mul, Min, Max, PRelu, and Div by a constant. */
#include <math.h>

#include "backend-npu/lower/arithmetic.h"
#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/families.h"
#include "backend-npu/lower/operand.h"

/* The node's operands and result. If `constant.use` is set, the operand at `second` has no view. */
typedef struct ends {
    npuc_npu_view operands[2], result;
    int second;
    npuc_npu_constant_operand constant;
} ends;

static bool get_ends(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, ends *out)
{
    const npuc_node *node = lowering->node;
    int second = !npuc_node_is_constant(npuc_node_input(node, 0)), first = !second;
    bool makes_constant = node->grid != NULL && npuc_node_is_constant(npuc_node_input(node, second));
    *out = (ends){.second = second};
    if (!npuc_npu_operand(lowering, first, &out->operands[first]) ||
        (!makes_constant && !npuc_npu_operand(lowering, second, &out->operands[second])) ||
        !npuc_npu_result(lowering, &out->result))
        return false;
    if (node->grid == NULL && !npuc_npu_is_choice(mode))
        return npuc_npu_refuse_plain_integers(lowering);
    double ranges = (double)npuc_npu_view_magnitude(&out->operands[first]) * out->operands[first].scale +
                    (double)npuc_npu_view_magnitude(&out->result) * out->result.scale;
    if (makes_constant)
        out->constant =
            (npuc_npu_constant_operand){&node->inputs[second], node->attrs.binary == NPUC_BINARY_DIV,
                                        mode == NPUC_ETHOS_MUL ? INFINITY : ranges};
    return true;
}

static void apply(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, ends e)
{
    const npuc_npu_view *x = &e.operands[!e.second];
    if (e.constant.use != NULL &&
        (npuc_npu_apply_by_channel(lowering, mode, x, e.second == 0, &e.constant, &e.result) ||
         !npuc_npu_quantize_constant(lowering, &e.constant, mode, x, &e.result, &e.operands[e.second])))
        return;
    npuc_npu_combine(lowering, mode, e.operands, &e.result);
}

static bool no_slope_exceeds_one(const npuc_npu_constant_operand *slopes)
{
    if (slopes->use == NULL)
        return false;
    for (int64_t i = 0, count = npuc_type_elements(&slopes->use->value->type); i < count; i++)
        if (npuc_npu_constant_real(slopes, i) > 1)
            return false;
    return true;
}

/* prelu(x, a) = max(x, x * a) for a <= 1, and always max(x, 0) + min(x, 0) * a. There both terms are on the
 * result's grid and one of them is 0, so either way each element is rounded once. */
static void lower_prelu(npuc_npu_lowering *lowering)
{
    ends product;
    if (!get_ends(lowering, NPUC_ETHOS_MUL, &product))
        return;
    const npuc_npu_view x = product.operands[0], result = product.result;
    npuc_npu_view terms[] = {x, npuc_npu_unclamped_scratch(lowering, &result)};
    product.result = terms[1];
    bool is_maximum = no_slope_exceeds_one(&product.constant);
    if (!is_maximum) {
        terms[0] = npuc_npu_unclamped_scratch(lowering, &result);
        terms[0].min = result.zero_point;
        npuc_npu_copy(lowering, &x, &terms[0]);
        product.operands[0] = npuc_npu_unclamped_scratch(lowering, &x);
        product.operands[0].max = x.zero_point;
        npuc_npu_copy(lowering, &x, &product.operands[0]);
    }
    apply(lowering, NPUC_ETHOS_MUL, product);
    npuc_npu_combine(lowering, is_maximum ? NPUC_ETHOS_MAX : NPUC_ETHOS_ADD, terms, &result);
}

bool npuc_npu_binary_mode(npuc_binary function, npuc_ethos_elementwise_mode *out_mode)
{
    static const struct {
        npuc_binary function;
        npuc_ethos_elementwise_mode mode;
    } modes[] = {
        {NPUC_BINARY_ADD, NPUC_ETHOS_ADD}, {NPUC_BINARY_SUB, NPUC_ETHOS_SUB},
        {NPUC_BINARY_MUL, NPUC_ETHOS_MUL}, {NPUC_BINARY_MIN, NPUC_ETHOS_MIN},
        {NPUC_BINARY_MAX, NPUC_ETHOS_MAX},
    };
    for (size_t i = 0; i < NPUC_COUNT(modes); i++)
        if (modes[i].function == function) {
            *out_mode = modes[i].mode;
            return true;
        }
    return false;
}

void npuc_npu_lower_binary(npuc_npu_lowering *lowering)
{
    const npuc_node *node = lowering->node, *first = npuc_node_input(node, 0);
    bool divides_by_constant = node->attrs.binary == NPUC_BINARY_DIV && !npuc_node_is_constant(first) &&
                               npuc_node_is_constant(npuc_node_input(node, 1));
    npuc_ethos_elementwise_mode mode = NPUC_ETHOS_MUL;
    ends e;
    if (node->attrs.binary == NPUC_BINARY_PRELU && !npuc_node_is_constant(first) &&
        npuc_type_same_shape(&first->type, &node->type))
        lower_prelu(lowering);
    else if (!divides_by_constant && !npuc_npu_binary_mode(node->attrs.binary, &mode))
        npuc_npu_refuse_operator(lowering);
    else if (get_ends(lowering, mode, &e))
        apply(lowering, mode, e);
}
