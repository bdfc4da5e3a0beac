/* One run of a variant. Without a rest, it allocates nothing once it has a context. */
#include <stdlib.h>
#include <string.h>

#include "variant.h"

typedef struct run {
    const ep_variant *variant;
    OrtKernelContext *call;
    npuc_context *context;
    OrtValue **rest_inputs, **rest_outputs;
} run;

static npuc_status view_input(const OrtKernelContext *call, size_t index, ep_tensor *out_tensor,
                              npuc_error *err)
{
    const OrtValue *value;
    EP_TRY(ort->KernelContext_GetInput(call, index, &value));
    return ep_tensor_view(value, out_tensor, err);
}

static bool has_type(const ep_tensor *tensor, const npuc_type *type)
{
    bool same = tensor->element_type == ep_element_type(type->dtype) && tensor->rank == (size_t)type->rank;
    for (size_t axis = 0; same && axis < tensor->rank; axis++)
        same = tensor->dims[axis] == type->dims[axis];
    return same;
}

npuc_status ep_variant_compare(const ep_variant *variant, const OrtKernelContext *call,
                               const npuc_bound_input **out_misfit, npuc_error *err)
{
    *out_misfit = NULL;
    for (size_t i = 0; i < variant->inputs.count && *out_misfit == NULL; i++) {
        ep_tensor tensor;
        if (variant->input_places[i].kind == EP_NOWHERE)
            continue;
        NPUC_TRY(view_input(call, variant->input_places[i].index, &tensor, err));
        if (!has_type(&tensor, &variant->inputs.items[i].type))
            *out_misfit = &variant->inputs.items[i];
    }
    return NPUC_OK;
}

static npuc_status run_model(const run *r, npuc_error *err)
{
    for (size_t i = 0; i < r->variant->inputs.count; i++) {
        ep_tensor tensor;
        if (r->variant->input_places[i].kind == EP_NOWHERE)
            continue;
        NPUC_TRY(view_input(r->call, r->variant->input_places[i].index, &tensor, err));
        if (tensor.size_bytes > 0)
            memcpy(npuc_context_input(r->context, i), tensor.data, tensor.size_bytes);
    }
    return npuc_context_run_in_place(r->context, err);
}

static npuc_status run_rest(const run *r, npuc_error *err)
{
    const ep_variant *variant = r->variant;
    for (size_t i = 0; i < variant->rest.inputs.count; i++) {
        ep_place place = variant->rest_input_places[i];
        if (place.kind == EP_NODE_INPUT)
            EP_TRY(ort->KernelContext_GetInput(r->call, place.index, (const OrtValue **)&r->rest_inputs[i]));
        else
            NPUC_TRY(ep_rest_wrap(&variant->rest, npuc_context_output_info(r->context, place.index),
                                  npuc_context_output(r->context, place.index), &r->rest_inputs[i], err));
    }
    return ep_rest_run(&variant->rest, (const OrtValue *const *)r->rest_inputs, r->rest_outputs, err);
}

static npuc_status view_result(const run *r, ep_place place, ep_tensor *out_tensor, npuc_error *err)
{
    if (place.kind == EP_NODE_INPUT)
        return view_input(r->call, place.index, out_tensor, err);
    if (place.kind == EP_REST_OUTPUT && r->rest_outputs != NULL)
        return ep_tensor_view(r->rest_outputs[place.index], out_tensor, err);
    const npuc_tensor_info *info = npuc_context_output_info(r->context, place.index);
    *out_tensor = (ep_tensor){ep_element_type(info->type.dtype), info->type.dims, (size_t)info->type.rank,
                              npuc_context_output(r->context, place.index), info->size_bytes};
    return NPUC_OK;
}

static npuc_status give_output(const run *r, size_t index, npuc_error *err)
{
    ep_tensor result, given;
    OrtValue *value;
    NPUC_TRY(view_result(r, r->variant->output_places[index], &result, err));
    EP_TRY(ort->KernelContext_GetOutput(r->call, index, result.dims, result.rank, &value));
    if (value == NULL)
        return NPUC_OK;
    NPUC_TRY(ep_tensor_view(value, &given, err));
    if (given.element_type != result.element_type || given.size_bytes != result.size_bytes)
        return npuc_fail(err, NPUC_BAD_MODEL,
                         "output %zu has another element type than in the compiled model", index);
    if (result.size_bytes > 0)
        memcpy((void *)given.data, result.data, result.size_bytes);
    return NPUC_OK;
}

static npuc_status run_all(const run *r, npuc_error *err)
{
    if (r->context != NULL)
        NPUC_TRY(run_model(r, err));
    if (r->rest_inputs != NULL)
        NPUC_TRY(run_rest(r, err));
    for (size_t i = 0; i < r->variant->output_count; i++)
        NPUC_TRY(give_output(r, i, err));
    return NPUC_OK;
}

static npuc_status run_with_rest(run *r, npuc_error *err)
{
    const ep_rest *rest = &r->variant->rest;
    r->rest_inputs = calloc(rest->inputs.count + rest->outputs.count, sizeof(OrtValue *));
    if (r->rest_inputs == NULL)
        return npuc_out_of_memory(err);
    r->rest_outputs = r->rest_inputs + rest->inputs.count;
    npuc_status status = run_all(r, err);
    for (size_t i = 0; i < rest->inputs.count; i++)
        if (r->variant->rest_input_places[i].kind != EP_NODE_INPUT)
            ort->ReleaseValue(r->rest_inputs[i]);
    for (size_t i = 0; i < rest->outputs.count; i++)
        ort->ReleaseValue(r->rest_outputs[i]);
    free(r->rest_inputs);
    return status;
}

static npuc_status take_context(ep_variant *variant, npuc_context **out_context, npuc_error *err)
{
    pthread_mutex_lock(&variant->lock);
    *out_context = variant->idle.count > 0 ? variant->idle.items[--variant->idle.count] : NULL;
    pthread_mutex_unlock(&variant->lock);
    if (*out_context != NULL)
        return NPUC_OK;
    return npuc_context_create(variant->stored.model, variant->settings->thread_count, out_context, err);
}

static void return_context(ep_variant *variant, npuc_context *context)
{
    pthread_mutex_lock(&variant->lock);
    npuc_context **place = NPUC_PUSH(&variant->arena, &variant->idle);
    if (place != NULL)
        *place = context;
    pthread_mutex_unlock(&variant->lock);
    if (place == NULL)
        npuc_context_destroy(context);
}

npuc_status ep_variant_run(ep_variant *variant, OrtKernelContext *call, npuc_error *err)
{
    run r = {variant, call};
    if (variant->stored.model != NULL)
        NPUC_TRY(take_context(variant, &r.context, err));
    npuc_status status = variant->rest.session != NULL ? run_with_rest(&r, err) : run_all(&r, err);
    /* After a device's error, the NPU may still be writing to the context. */
    if (status == NPUC_IO_ERROR)
        npuc_context_destroy(r.context);
    else if (r.context != NULL)
        return_context(variant, r.context);
    return status;
}
