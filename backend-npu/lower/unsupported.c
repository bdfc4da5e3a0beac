/* The reasons for operators that have no lowering, in the model's terms instead of the IR's. */
#include "backend-npu/lower/lowering.h"

typedef struct reason {
    const char *what, *cure;
} reason;

static const char move_to_end[] = "move it to an end of the model, where it does not split the NPU's part";

static reason binary_reason(npuc_binary function)
{
    switch (function) {
    case NPUC_BINARY_DIV:
        return (reason){"a division by a tensor", "multiply by a quantized Reciprocal of the divisor"};
    case NPUC_BINARY_POW:
        return (reason){"a power whose exponent is a tensor", "make the exponent one constant"};
    case NPUC_BINARY_MOD:
    case NPUC_BINARY_FMOD:
        return (reason){"a remainder", move_to_end};
    case NPUC_BINARY_PRELU:
        return (reason){"a PRelu whose input is constant or broadcast",
                        "give it a computed input of the result's shape"};
    case NPUC_BINARY_EQUAL:
    case NPUC_BINARY_LESS:
    case NPUC_BINARY_LESS_EQUAL:
        return (reason){"a comparison of tensors",
                        "use Min, Max or Clip if it only picks the less or the greater"};
    default:
        return (reason){"a logical or bitwise operator", move_to_end};
    }
}

static reason reason_for(const npuc_node *node)
{
    switch (node->op) {
    case NPUC_OP_BINARY:
        return binary_reason(node->attrs.binary);
    case NPUC_OP_REDUCE:
        return (reason){"a product along an axis", "write a short product as several Muls"};
    case NPUC_OP_UNARY:
        return (reason){"a function that has not become a table",
                        "quantize its input and output, and keep the pass that makes tables"};
    case NPUC_OP_BITCAST:
        return (reason){"a cast to another type", "change types with DequantizeLinear and QuantizeLinear"};
    case NPUC_OP_SELECT:
        return (reason){"a choice of elements by a condition", "multiply by a quantized mask, or add one"};
    case NPUC_OP_CUMULATE:
        return (reason){"a running sum or product",
                        "write a short running sum as a MatMul with a triangle of ones"};
    case NPUC_OP_SORT:
        return (reason){"a search for the order of elements", move_to_end};
    case NPUC_OP_SCATTER:
        return (reason){"a write to places chosen by index",
                        "use Slice and Concat if the indices are constant"};
    case NPUC_OP_SUPPRESS:
        return (reason){"a choice of boxes by their overlap", move_to_end};
    case NPUC_OP_ROI_ALIGN:
        return (reason){"a sampling of regions that the data choose", move_to_end};
    default:
        return (reason){"an operator", move_to_end};
    }
}

void npuc_npu_refuse_operator(npuc_npu_lowering *lowering)
{
    reason why = reason_for(lowering->node);
    npuc_npu_set_verdict(lowering,
                         npuc_reject(NPUC_RULE_OPERATOR, why.cure, "it is %s, which npuc does not run on %s",
                                     why.what, lowering->target_name));
}
