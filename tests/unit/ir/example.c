#include "unit/ir/example.h"

#include <stdlib.h>
#include <string.h>

#include "ir/eval/evaluate.h"
#include "ir/eval/portable.h"
#include "ir/text.h"
#include "unit/check.h"

static npuc_status parse(const char *text, npuc_graph **out_graph, npuc_error *err)
{
    return npuc_graph_parse("example", (npuc_bytes){(const uint8_t *)text, strlen(text)}, out_graph, err);
}

npuc_graph *example_parse(const char *text)
{
    npuc_graph *graph = NULL;
    npuc_error err;
    if (parse(text, &graph, &err) != NPUC_OK)
        fail_msg("%s, in:\n%s", err.message, text);
    assert_ok(npuc_graph_verify(graph, &err), &err);
    return graph;
}

void example_refuse(const char *text, const char *part)
{
    npuc_graph *graph = NULL;
    npuc_error err = {0};
    if (parse(text, &graph, &err) != NPUC_BAD_MODEL)
        fail_msg("expected the error '%s' for:\n%s", part, text);
    assert_contains(err.message, part);
}

const char *example_print(npuc_graph *graph)
{
    npuc_buffer buffer = {0};
    npuc_graph_print(graph, &(npuc_print_options){0}, &buffer);
    const char *text = npuc_arena_strdup(&graph->arena, npuc_buffer_text(&buffer));
    npuc_buffer_release(&buffer);
    return text;
}

const npuc_node *example_find(const npuc_graph *graph, const char *name)
{
    const npuc_node *node = graph->first;
    while (node->name == NULL || strcmp(node->name, name) != 0)
        node = node->next;
    return node;
}

/* Memory that a kernel must write before it reads. */
static void *dirty(npuc_arena *arena, size_t size, int byte)
{
    return memset(npuc_arena_alloc(arena, size, 1), byte, size);
}

static void run_item_by_item(const npuc_portable_call *call, void *const *args)
{
    void *scratch = NULL;
    assert_int_equal(posix_memalign(&scratch, 64, call->spec.scratch_bytes + 1), 0);
    for (uint32_t item = call->spec.work_items; item > 0; item--) {
        memset(scratch, 0x7F, call->spec.scratch_bytes);
        call->native(call->spec.params, args, scratch, item - 1, item);
    }
    free(scratch);
}

static const void *evaluate_in_pieces(npuc_arena *arena, const npuc_node *node, const void *const *inputs)
{
    npuc_portable_plan plan = {0};
    npuc_error err;
    assert_ok(npuc_portable_plan_node(arena, node, &plan, &err), &err);
    void *result = dirty(arena, npuc_type_bytes(&node->type), 0x5A);
    void **temporaries = NPUC_NEW(arena, void *, plan.temporary_bytes.count);
    for (size_t i = 0; i < plan.temporary_bytes.count; i++)
        temporaries[i] = dirty(arena, plan.temporary_bytes.items[i], 0x5A);
    for (size_t i = 0; i < plan.calls.count; i++) {
        void *args[NPUC_KERNEL_MAX_ARGS];
        for (size_t j = 0; j < plan.calls.items[i].arg_count; j++) {
            const npuc_place *place = &plan.calls.items[i].args[j];
            args[j] = place->kind == NPUC_PLACE_OPERAND     ? (void *)inputs[place->index]
                      : place->kind == NPUC_PLACE_TEMPORARY ? temporaries[place->index]
                      : place->kind == NPUC_PLACE_DATA      ? (void *)place->data
                                                            : result;
        }
        run_item_by_item(&plan.calls.items[i], args);
    }
    return result;
}

const void *example_evaluate(npuc_graph *graph, const char *name)
{
    const npuc_node *node = example_find(graph, name);
    const void **inputs = NPUC_NEW(&graph->arena, const void *, node->input_count);
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = npuc_node_input(node, i)->data;
    size_t size = npuc_type_bytes(&node->type);
    void *whole = dirty(&graph->arena, size, 0xA5);
    npuc_error err;
    assert_ok(npuc_evaluate_node(node, inputs, whole, &err), &err);
    if (memcmp(whole, evaluate_in_pieces(&graph->arena, node, inputs), size) != 0)
        fail_msg("splitting the work changes the result of:\n%s", example_print(graph));
    return whole;
}
