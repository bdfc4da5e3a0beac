/* If. With a constant condition only the branch that is taken is read, so the other may hold anything. With
 * any other, both are computed and each result is chosen from the two. No operator can trap, so that is safe.
 */
#include "frontend/onnx/algebra.h"
#include "frontend/onnx/operators/families.h"

static void import_branch(npuc_onnx_call *call, const char *name)
{
    const Onnx__AttributeProto *branch = npuc_onnx_attribute(call, name, NPUC_ONNX_KIND(GRAPH));
    npuc_sources own = call->builder->sources;
    if (branch == NULL || branch->g == NULL)
        npuc_onnx_invalid(call, "attribute '%s' is missing", name);
    else if (npuc_onnx_ok(call))
        npuc_onnx_inline_graph(call, branch->g);
    call->builder->sources = own;
}

static npuc_node *choose(npuc_onnx_call *call, npuc_node *condition, npuc_node *taken, npuc_node *otherwise)
{
    if (!npuc_type_equal(&taken->type, &otherwise->type))
        return npuc_onnx_unsupported(
            call,
            "the condition depends on the model's input data, and the branches give %s and "
            "%s; they must agree",
            npuc_type_format(&taken->type).text, npuc_type_format(&otherwise->type).text);
    return npuc_compose_select(call->builder, condition, taken, otherwise);
}

npuc_node *npuc_onnx_if(npuc_onnx_call *call)
{
    npuc_builder *b = call->builder;
    if (elements(call->inputs[0]) != 1)
        return npuc_onnx_invalid(call, "input 'cond' must have one element");
    npuc_node *condition = npuc_compose_folded(b, reshape(b, call->inputs[0], (npuc_ints){0}));
    if (condition != NULL && npuc_node_is_constant(condition)) {
        import_branch(call, npuc_onnx_number(call, "cond", condition) != 0 ? "then_branch" : "else_branch");
        return call->outputs[0];
    }
    npuc_onnx_call taken = *call;
    taken.outputs = npuc_onnx_scope_alloc(call->scope, call->output_count, sizeof(npuc_node *));
    import_branch(&taken, "then_branch");
    import_branch(call, "else_branch");
    for (size_t i = 0; i < call->output_count && npuc_onnx_ok(call); i++)
        call->outputs[i] = choose(call, condition, taken.outputs[i], call->outputs[i]);
    return call->outputs[0];
}
