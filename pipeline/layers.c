#include "pipeline/layers.h"

#include "base/checked.h"
#include "pipeline/build.h"
#include "runtime/model.h"

/* A node that holds no imported value is never checked, so its error shows in its readers, unless they are
 * narrower. */
static int64_t error_bound(const npuc_target *target, const npuc_node *node, const npuc_layer *by_id)
{
    int64_t inherited = 0;
    for (size_t i = 0; i < node->input_count; i++)
        if (npuc_node_input(node, i)->origins == NULL &&
            npuc_dtype_size(npuc_node_input(node, i)->type.dtype) <= npuc_dtype_size(node->type.dtype))
            inherited = npuc_max(inherited, by_id[npuc_node_input(node, i)->id].bound);
    return npuc_max(inherited,
                    by_id[node->id].on_npu ? npuc_npu_error_bound(target, node) : node->grid != NULL);
}

static bool is_planned_for_npu(const npuc_job *job, const npuc_node *node)
{
    const npuc_source_node *source = npuc_node_main_source(job->graph, node);
    return npuc_target_only_plans(&job->settings.target) && source != NULL &&
           npuc_planned_offloads(&job->planned, (uint32_t)(source - job->graph->source_nodes.items));
}

static void match_layers(npuc_layers *layers, npuc_layer *by_id)
{
    const npuc_artifact *artifact = npuc_model_artifact(layers->model);
    for (size_t i = 0; i < artifact->tensors[NPUC_ROLE_LAYER].count; i++) {
        npuc_artifact_tensor tensor = npuc_artifact_tensor_at(artifact, NPUC_ROLE_LAYER, i);
        by_id[tensor.tag & ~NPUC_LAYER_ON_NPU] = (npuc_layer){
            .data = npuc_context_arena(layers->context) + tensor.offset,
            .on_npu = (tensor.tag & NPUC_LAYER_ON_NPU) != 0,
        };
    }
    NPUC_EACH_NODE (node, layers->job->graph) {
        npuc_layer *layer = &by_id[node->id];
        if (layer->data == NULL)
            continue;
        layer->node = node;
        layer->bound = error_bound(&layers->job->settings.target, node, by_id);
        layer->on_npu |= is_planned_for_npu(layers->job, node);
        /* Of several nodes that hold one value, the first computed it and the others moved it. */
        for (const npuc_origin *origin = node->origins; origin != NULL; origin = origin->next) {
            npuc_layer *original = &layers->by_imported_id[origin->node->id];
            if (original->node == NULL && npuc_node_is_work(origin->node)) {
                *original = *layer;
                original->origin = origin;
            }
        }
    }
}

npuc_status npuc_layers_build(npuc_job *job, npuc_cpu_level level, unsigned thread_count,
                              npuc_layers *out_layers, npuc_error *err)
{
    npuc_layers *layers = out_layers;
    *layers = (npuc_layers){.job = job};
    NPUC_TRY(npuc_build_model(job, level, true, &layers->model, err));
    NPUC_TRY(npuc_context_create(layers->model, thread_count, &layers->context, err));
    npuc_layer *by_id = NPUC_NEW(&layers->arena, npuc_layer, job->graph->id_limit);
    layers->by_imported_id = NPUC_NEW(&layers->arena, npuc_layer, job->imported->id_limit);
    if (by_id == NULL || layers->by_imported_id == NULL)
        return npuc_out_of_memory(err);
    match_layers(layers, by_id);
    return NPUC_OK;
}

void npuc_layers_release(npuc_layers *layers)
{
    npuc_context_destroy(layers->context);
    npuc_model_close(layers->model);
    npuc_arena_release(&layers->arena);
    *layers = (npuc_layers){0};
}

npuc_status npuc_layers_run(npuc_layers *layers, const void *const *inputs, npuc_error *err)
{
    return npuc_context_feed(layers->model, layers->context, inputs, err);
}
