/* ONNX Runtime has no call that lists the replacements, and its graph shows only some: it applies one kind
 * later, and renames the other when it folds it. But it refuses to replace a name twice. So each name is
 * added to a copy of the options. */
#include "replaced.h"

#include <string.h>

#include "base/name_table.h"

typedef struct probe {
    npuc_arena arena;
    npuc_name_table added;
    OrtSessionOptions *options;
    OrtMemoryInfo *memory;
    float element;
    OrtValue *value;
} probe;

static bool says_duplicate(OrtStatus *status)
{
    bool is_duplicate = status != NULL && strstr(ort->GetErrorMessage(status), "already") != NULL;
    ort->ReleaseStatus(status);
    return is_duplicate;
}

static npuc_status try_name(probe *p, const char *name, npuc_error *err)
{
    if (npuc_name_table_find(&p->added, name) != NULL)
        return NPUC_OK;
    if (!npuc_name_table_put(&p->arena, &p->added, name, p))
        return npuc_out_of_memory(err);
    const OrtValue *value = p->value;
    if (!says_duplicate(ort->AddInitializer(p->options, name, value)) &&
        !says_duplicate(ort->AddExternalInitializers(p->options, &name, &value, 1)))
        return NPUC_OK;
    return npuc_fail(err, NPUC_UNSUPPORTED,
                     "the session options replace its initializer '%s', but npuc compiles the weights in the "
                     "model's file; save the model with the new ones",
                     name);
}

static npuc_status try_names(probe *p, const npuc_names *names, npuc_error *err)
{
    EP_TRY(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &p->memory));
    EP_TRY(ort->CreateTensorWithDataAsOrtValue(p->memory, &p->element, sizeof p->element, &(int64_t){1}, 1,
                                               ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &p->value));
    for (size_t i = 0; i < names->count; i++)
        NPUC_TRY(try_name(p, names->items[i], err));
    return NPUC_OK;
}

npuc_status ep_require_not_replaced(const OrtSessionOptions *options, const npuc_names *names,
                                    npuc_error *err)
{
    probe p = {0};
    EP_TRY(ort->CloneSessionOptions(options, &p.options));
    npuc_status status = try_names(&p, names, err);
    ort->ReleaseSessionOptions(p.options);
    ort->ReleaseValue(p.value);
    ort->ReleaseMemoryInfo(p.memory);
    npuc_arena_release(&p.arena);
    return status;
}
