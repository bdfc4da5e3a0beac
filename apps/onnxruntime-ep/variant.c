/* Making a variant, and binding it to its node. */
#include "variant.h"

#include <stdlib.h>
#include <string.h>

#include "log.h"
#include "runtime/device.h"

static npuc_status add_input(ep_variant *variant, const char *name, const npuc_type *type, npuc_error *err)
{
    npuc_bound_input *input = NPUC_PUSH(&variant->arena, &variant->inputs);
    if (input == NULL)
        return npuc_out_of_memory(err);
    *input = (npuc_bound_input){npuc_arena_strdup(&variant->arena, name), *type};
    return input->name != NULL ? NPUC_OK : npuc_out_of_memory(err);
}

/* The first context is made now, so that a model that cannot run here fails with the session. */
static npuc_status start_model(ep_variant *variant, size_t left_count, npuc_error *err)
{
    const npuc_model *model = variant->stored.model;
    for (size_t i = 0; i < npuc_model_input_count(model); i++)
        NPUC_TRY(
            add_input(variant, npuc_model_input(model, i)->name, &npuc_model_input(model, i)->type, err));
    npuc_context **context = NPUC_PUSH(&variant->arena, &variant->idle);
    if (context == NULL)
        return npuc_out_of_memory(err);
    NPUC_TRY(npuc_context_create(model, variant->settings->thread_count, context, err));
    ep_log_placement(variant->settings, variant->stored.report, left_count, npuc_context_device(*context));
    return NPUC_OK;
}

static npuc_status start(ep_variant *variant, const npuc_bound_inputs *inputs, npuc_bytes rest,
                         size_t left_count, npuc_error *err)
{
    if (rest.size > 0)
        NPUC_TRY(ep_rest_open(variant->settings, rest, &variant->rest, err));
    if (variant->stored.model != NULL)
        return start_model(variant, left_count, err);
    for (size_t i = 0; i < inputs->count; i++)
        NPUC_TRY(add_input(variant, inputs->items[i].name, &inputs->items[i].type, err));
    return NPUC_OK;
}

npuc_status ep_variant_create(const ep_settings *settings, npuc_stored *stored,
                              const npuc_bound_inputs *inputs, npuc_bytes rest, size_t left_count,
                              ep_variant **out_variant, npuc_error *err)
{
    ep_variant *variant = malloc(sizeof *variant);
    if (variant == NULL) {
        npuc_stored_close(stored);
        return npuc_out_of_memory(err);
    }
    *variant = (ep_variant){.settings = settings, .stored = *stored, .lock = PTHREAD_MUTEX_INITIALIZER};
    *stored = (npuc_stored){0};
    npuc_status status = start(variant, inputs, rest, left_count, err);
    if (status == NPUC_OK)
        *out_variant = variant;
    else
        ep_variant_destroy(variant);
    return status;
}

void ep_variant_destroy(ep_variant *variant)
{
    if (variant == NULL)
        return;
    for (size_t i = 0; i < variant->idle.count; i++)
        npuc_context_destroy(variant->idle.items[i]);
    npuc_stored_close(&variant->stored);
    ep_rest_close(&variant->rest);
    pthread_mutex_destroy(&variant->lock);
    npuc_arena_release(&variant->arena);
    free(variant);
}

bool ep_find_name(const npuc_names *names, const char *name, size_t *out_index)
{
    for (*out_index = 0; *out_index < names->count; ++*out_index)
        if (strcmp(names->items[*out_index], name) == 0)
            return true;
    return false;
}

static ep_place locate(const ep_variant *variant, const ep_ports *node, const char *name)
{
    const npuc_model *model = variant->stored.model;
    size_t index;
    if (ep_find_name(&node->inputs, name, &index))
        return (ep_place){EP_NODE_INPUT, index};
    for (index = 0; model != NULL && index < npuc_model_output_count(model); index++)
        if (strcmp(npuc_model_output(model, index)->name, name) == 0)
            return (ep_place){EP_MODEL_OUTPUT, index};
    return ep_find_name(&variant->rest.outputs, name, &index) ? (ep_place){EP_REST_OUTPUT, index}
                                                              : (ep_place){EP_NOWHERE};
}

npuc_status ep_variant_bind(ep_variant *variant, const ep_ports *node, npuc_error *err)
{
    variant->output_count = node->outputs.count;
    variant->input_places = NPUC_NEW(&variant->arena, ep_place, variant->inputs.count);
    variant->rest_input_places = NPUC_NEW(&variant->arena, ep_place, variant->rest.inputs.count);
    variant->output_places = NPUC_NEW(&variant->arena, ep_place, node->outputs.count);
    if (variant->input_places == NULL || variant->rest_input_places == NULL || variant->output_places == NULL)
        return npuc_out_of_memory(err);

    for (size_t i = 0; i < variant->inputs.count; i++)
        if (ep_find_name(&node->inputs, variant->inputs.items[i].name, &variant->input_places[i].index))
            variant->input_places[i].kind = EP_NODE_INPUT;
    for (size_t i = 0; i < variant->rest.inputs.count; i++) {
        ep_place *place = &variant->rest_input_places[i];
        *place = locate(variant, node, variant->rest.inputs.items[i]);
        if (place->kind != EP_NODE_INPUT && place->kind != EP_MODEL_OUTPUT)
            return npuc_fail(err, NPUC_UNSUPPORTED, "ONNX Runtime does not give the provider input '%s'",
                             variant->rest.inputs.items[i]);
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        variant->output_places[i] = locate(variant, node, node->outputs.items[i]);
        if (variant->output_places[i].kind == EP_NOWHERE)
            return npuc_fail(err, NPUC_BAD_MODEL,
                             "ONNX Runtime's graph has an output '%s', but the compiled model does not",
                             node->outputs.items[i]);
    }
    return NPUC_OK;
}
