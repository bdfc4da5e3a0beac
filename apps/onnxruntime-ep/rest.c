#include "rest.h"

/* The user's options bring their thread counts and custom operators. What writes files is the outer
 * session's to do. */
static npuc_status configure(OrtSessionOptions *options, npuc_error *err)
{
    EP_TRY(ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_ERROR));
    EP_TRY(ort->DisableProfiling(options));
    EP_TRY(ort->SetOptimizedModelFilePath(options, ""));
    return ep_check(ort->AddSessionConfigEntry(options, EP_INNER_SESSION_KEY, "1"), err);
}

static npuc_status start(OrtSessionOptions *options, npuc_bytes model, ep_rest *rest, npuc_error *err)
{
    NPUC_TRY(configure(options, err));
    /* A process has one environment, and the host program's own reference outlives its sessions. */
    OrtEnv *env;
    EP_TRY(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "npuc", &env));
    OrtStatus *status = ort->CreateSessionFromArray(env, model.data, model.size, options, &rest->session);
    ort->ReleaseEnv(env);
    return ep_check(status, err);
}

typedef OrtStatus *name_getter(const OrtSession *session, size_t index, OrtAllocator *allocator,
                               char **out_name);

static npuc_status list_names(ep_rest *rest, name_getter *get_name, npuc_names *names, npuc_error *err)
{
    OrtAllocator *allocator;
    EP_TRY(ort->GetAllocatorWithDefaultOptions(&allocator));
    names->items = NPUC_NEW(&rest->arena, const char *, names->count);
    if (names->items == NULL)
        return npuc_out_of_memory(err);
    for (size_t i = 0; i < names->count; i++) {
        char *name;
        EP_TRY(get_name(rest->session, i, allocator, &name));
        names->items[i] = npuc_arena_strdup(&rest->arena, name);
        allocator->Free(allocator, name);
        if (names->items[i] == NULL)
            return npuc_out_of_memory(err);
    }
    return NPUC_OK;
}

npuc_status ep_rest_open(const ep_settings *settings, npuc_bytes model, ep_rest *out_rest, npuc_error *err)
{
    ep_rest *rest = out_rest;
    *rest = (ep_rest){0};
    OrtSessionOptions *options;
    EP_TRY(settings->writes_context ? ort->CreateSessionOptions(&options)
                                    : ort->CloneSessionOptions(settings->session_options, &options));
    npuc_status status = start(options, model, rest, err);
    ort->ReleaseSessionOptions(options);
    if (status != NPUC_OK)
        return npuc_error_prefix(err, "the nodes that are left to ONNX Runtime");
    EP_TRY(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &rest->memory));
    EP_TRY(ort->SessionGetInputCount(rest->session, &rest->inputs.count));
    EP_TRY(ort->SessionGetOutputCount(rest->session, &rest->outputs.count));
    NPUC_TRY(list_names(rest, ort->SessionGetInputName, &rest->inputs, err));
    return list_names(rest, ort->SessionGetOutputName, &rest->outputs, err);
}

void ep_rest_close(ep_rest *rest)
{
    ort->ReleaseSession(rest->session);
    ort->ReleaseMemoryInfo(rest->memory);
    npuc_arena_release(&rest->arena);
}

npuc_status ep_rest_wrap(const ep_rest *rest, const npuc_tensor_info *tensor, const void *data,
                         OrtValue **out_value, npuc_error *err)
{
    const npuc_type *type = &tensor->type;
    return ep_check(ort->CreateTensorWithDataAsOrtValue(rest->memory, (void *)data, tensor->size_bytes,
                                                        type->dims, (size_t)type->rank,
                                                        ep_element_type(type->dtype), out_value),
                    err);
}

npuc_status ep_rest_run(const ep_rest *rest, const OrtValue *const *inputs, OrtValue **outputs,
                        npuc_error *err)
{
    return ep_check(ort->Run(rest->session, NULL, rest->inputs.items, inputs, rest->inputs.count,
                             rest->outputs.items, rest->outputs.count, outputs),
                    err);
}
