#include "source.h"

#include "base/plain_locale.h"
#include "base/text.h"
#include "frontend/onnx_split.h"
#include "log.h"
#include "pipeline/epcontext.h"
#include "pipeline/variants.h"
#include "replaced.h"

#define FIRST_TO_PASS_ON_ALL_INPUTS "1.32" /* the oldest that is known to */

enum {
    MAX_REFUSALS_SHOWN = 8
};

static _Thread_local npuc_bytes lent_model;

void npuc_provider_lend_model(const void *data, size_t size_bytes)
{
    lent_model = (npuc_bytes){data, size_bytes};
}

static bool is_plain_number(ONNXTensorElementDataType element_type)
{
    for (int dtype = 0; dtype < NPUC_DTYPE_COUNT; dtype++)
        if (ep_element_type((npuc_dtype)dtype) == element_type)
            return element_type != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    return false;
}

static npuc_status require_tensor(const OrtValueInfo *value, const OrtTensorTypeAndShapeInfo **out_info,
                                  npuc_error *err)
{
    const char *name;
    const OrtTypeInfo *type;
    ONNXType kind;
    ONNXTensorElementDataType element_type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    EP_TRY(ort->GetValueInfoName(value, &name));
    EP_TRY(ort->GetValueInfoTypeInfo(value, &type));
    EP_TRY(ort->GetOnnxTypeFromTypeInfo(type, &kind));
    EP_TRY(ort->CastTypeInfoToTensorInfo(type, out_info));
    if (kind == ONNX_TYPE_TENSOR)
        EP_TRY(ort->GetTensorElementType(*out_info, &element_type));
    if (!is_plain_number(element_type))
        return npuc_fail(err, NPUC_UNSUPPORTED,
                         "its input or output '%s' is not a tensor of a type that npuc has", name);
    return NPUC_OK;
}

/* Older versions leave an input out of a fused node if only the branches or bodies of nodes read it. */
static npuc_status require_passed_on(npuc_arena *arena, const OrtValueInfo *value, const char *name,
                                     npuc_error *err)
{
    size_t count;
    EP_TRY(ort->ValueInfo_GetValueNumConsumers(value, &count));
    if (count == 0 || npuc_compare_naturally(ort_version, FIRST_TO_PASS_ON_ALL_INPUTS) >= 0)
        return NPUC_OK;
    const OrtNode **readers = NPUC_NEW(arena, const OrtNode *, count);
    int64_t *positions = NPUC_NEW(arena, int64_t, count);
    if (readers == NULL || positions == NULL)
        return npuc_out_of_memory(err);
    EP_TRY(ort->ValueInfo_GetValueConsumers(value, readers, positions, count));
    for (size_t i = 0; i < count; i++)
        if (positions[i] >= 0)
            return NPUC_OK;
    return npuc_fail(
        err, NPUC_UNSUPPORTED,
        "its input '%s' is read only inside an If, Loop or Scan, and ONNX Runtime %s does not pass such "
        "an input to a provider; use version " FIRST_TO_PASS_ON_ALL_INPUTS " or newer",
        name, ort_version);
}

static npuc_status declare_input(ep_source *source, const OrtValueInfo *value, npuc_error *err)
{
    const OrtTensorTypeAndShapeInfo *info;
    size_t rank;
    NPUC_TRY(require_tensor(value, &info, err));
    EP_TRY(ort->GetDimensionsCount(info, &rank));
    npuc_input_shape *shape = NPUC_PUSH(&source->arena, &source->declared);
    if (shape == NULL)
        return npuc_out_of_memory(err);
    NPUC_TRY(ep_value_name(&source->arena, value, &shape->name, err));
    NPUC_TRY(require_passed_on(&source->arena, value, shape->name, err));
    if (rank > NPUC_MAX_RANK)
        return npuc_fail(err, NPUC_UNSUPPORTED, "its input '%s' has more than %d dimensions", shape->name,
                         NPUC_MAX_RANK);
    shape->dims.count = (int32_t)rank;
    EP_TRY(ort->GetDimensions(info, shape->dims.at, rank));
    source->is_static &= ort->TensorTypeAndShape_HasShape(info);
    source->has_symbolic_batch_only &= ort->TensorTypeAndShape_HasShape(info);
    for (size_t axis = 0; axis < rank; axis++) {
        if (shape->dims.at[axis] >= 0)
            continue;
        shape->dims.at[axis] = 1;
        source->is_static = false;
        source->has_symbolic_batch_only &= axis == 0;
    }
    return NPUC_OK;
}

/* ONNX Runtime's view of the inputs, because it has applied the session's free-dimension overrides. */
static npuc_status declare_ports(ep_source *source, const OrtGraph *graph, npuc_error *err)
{
    ep_values inputs, outputs;
    NPUC_TRY(ep_graph_ports(&source->arena, graph, &inputs, &outputs, err));
    source->is_static = source->has_symbolic_batch_only = true;
    for (size_t i = 0; i < inputs.count; i++) {
        bool is_required;
        EP_TRY(ort->ValueInfo_IsRequiredGraphInput(inputs.items[i], &is_required));
        if (is_required)
            NPUC_TRY(declare_input(source, inputs.items[i], err));
    }
    const OrtTensorTypeAndShapeInfo *unused;
    for (size_t i = 0; i < outputs.count; i++)
        NPUC_TRY(require_tensor(outputs.items[i], &unused, err));
    return NPUC_OK;
}

/* A model with symbolic dimensions is needed again at any later run, when its file may have been rewritten.
 */
static npuc_status open_file(const ep_source *source, const char *path, npuc_onnx **out_model,
                             npuc_error *err)
{
    if (source->is_static)
        return npuc_onnx_open(path, out_model, err);
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, err));
    npuc_status status = npuc_onnx_open_memory(path, file.bytes, out_model, err);
    npuc_file_close(&file);
    return status;
}

/* Before IR version 4 weights are inputs too, and one that ONNX Runtime has optimised away looks like any
 * other. */
static void drop_weights(ep_shapes *declared, const npuc_onnx *model)
{
    size_t count = 0;
    for (size_t i = 0; i < declared->count; i++)
        if (!npuc_onnx_has_initializer(model, declared->items[i].name))
            declared->items[count++] = declared->items[i];
    declared->count = count;
}

/* Before the file is opened, because the external data of a replaced weight need not exist. */
static npuc_status check_graph_weights(ep_source *source, const OrtGraph *graph, npuc_error *err)
{
    ep_values weights;
    npuc_names names = {0};
    NPUC_TRY(ep_graph_initializers(&source->arena, graph, &weights, err));
    NPUC_TRY(ep_value_names(&source->arena, &weights, &names, err));
    return ep_require_not_replaced(source->settings->session_options, &names, err);
}

/* The file also has those that ONNX Runtime has folded away. */
static npuc_status check_file_weights(ep_source *source, const npuc_onnx *model, npuc_error *err)
{
    npuc_names names = {0};
    for (const char *name; (name = npuc_onnx_initializer_name(model, names.count)) != NULL;) {
        const char **place = NPUC_PUSH(&source->arena, &names);
        if (place == NULL)
            return npuc_out_of_memory(err);
        *place = name;
    }
    return ep_require_not_replaced(source->settings->session_options, &names, err);
}

npuc_status ep_source_open(const ep_settings *settings, const OrtGraph *graph, ep_source *out_source,
                           npuc_error *err)
{
    ep_source *source = out_source;
    *source = (ep_source){.settings = settings};
    NPUC_TRY(declare_ports(source, graph, err));
    NPUC_TRY(check_graph_weights(source, graph, err));

    /* For bytes, ONNX Runtime's path is empty, or a made-up file in the folder of the external data. */
    const char *path;
    EP_TRY(ort->Graph_GetModelPath(graph, &path));
    bool is_lent = lent_model.data != NULL;
    if (!is_lent && !npuc_path_exists(path))
        path = settings->model_file;
    if (path == NULL) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT,
                       "the model was given as bytes or as an .ort file, which ONNX Runtime does not show to "
                       "a provider");
        return npuc_error_hint(
            err, "give the .onnx file; or for bytes, call npuc.register() in Python, and elsewhere set the "
                 "provider option 'model_file' or call npuc_provider_lend_model");
    }
    path = npuc_arena_strdup(&source->arena, path[0] != '\0' ? path : "<bytes>");
    if (path == NULL)
        return npuc_out_of_memory(err);
    npuc_onnx *model;
    NPUC_TRY(is_lent ? npuc_onnx_open_memory(path, lent_model, &model, err)
                     : open_file(source, path, &model, err));
    npuc_status status = check_file_weights(source, model, err);
    if (status != NPUC_OK) {
        npuc_onnx_close(model);
        return status;
    }
    drop_weights(&source->declared, model);
    return npuc_job_adopt(path, model, &settings->compile, &source->job, err);
}

void ep_source_close(ep_source *source)
{
    npuc_job_close(&source->job);
    npuc_arena_release(&source->arena);
    *source = (ep_source){0};
}

/* What one compile makes on its way to a variant. */
typedef struct attempt {
    ep_source *source;
    const npuc_input_shape *shapes;
    size_t shape_count;
    npuc_onnx_split split;
    npuc_compilation *compilation;
} attempt;

static npuc_status compile_job(attempt *a, npuc_error *err)
{
    NPUC_TRY(npuc_job_bind(&a->source->job, a->shapes, a->shape_count, err));
    return npuc_job_compile_to_run(&a->source->job, &a->compilation, err);
}

/* The OPs of nodes that npuc cannot import are unknown, so min_offload can judge only the extremes. */
static npuc_status allow_rest(const attempt *a, npuc_error *err)
{
    const npuc_job *job = &a->source->job;
    const npuc_onnx_split *split = &a->split;
    double required = job->settings.min_offload_percent;
    const char *obstacle = a->source->settings->forbids_fallback ? "session.disable_cpu_ep_fallback is set"
                           : required >= 100 || (required > 0 && !split->has_part)
                               ? "min_offload cannot be met"
                               : NULL;
    if (obstacle != NULL)
        return npuc_fail(err, NPUC_GATE_MISSED, "%s: %s, because ONNX Runtime would have to run %s",
                         job->path, obstacle, split->refusals.items[0]);
    for (size_t i = 0; i < split->refusals.count && i < MAX_REFUSALS_SHOWN; i++)
        ep_log(a->source->settings, EP_LOG_WARNING, "%s: ONNX Runtime runs %s", job->path,
               split->refusals.items[i]);
    ep_log(a->source->settings, EP_LOG_WARNING,
           "%s: with what depends on them, %zu node(s) run in ONNX Runtime%s", job->path,
           split->rest_node_count, split->has_part ? "" : ", and nothing is left for npuc");
    return NPUC_OK;
}

/* The whole model is tried first, because a cache hit on it needs no import. */
static npuc_status compile_what_can_be(attempt *a, npuc_error *err)
{
    npuc_job *job = &a->source->job;
    NPUC_TRY(npuc_job_bind(job, a->shapes, a->shape_count, err));
    npuc_status status = npuc_job_compile_to_run(job, &a->compilation, err);
    npuc_error split_error;
    if (status == NPUC_OK || job->imported != NULL ||
        npuc_onnx_split_model(job->reader.model, &job->inputs, &a->split, &split_error) != NPUC_OK ||
        a->split.refusals.count == 0)
        return status;
    NPUC_TRY(allow_rest(a, err));
    return a->split.has_part ? compile_job(a, err) : NPUC_OK;
}

static npuc_status make_variant(attempt *a, ep_variant **out_variant, npuc_buffer *out_bundle,
                                npuc_error *err)
{
    npuc_job *job = &a->source->job;
    NPUC_TRY(compile_what_can_be(a, err));
    npuc_bytes rest = npuc_buffer_bytes(&a->split.rest);
    npuc_stored none = {0}, *stored = a->compilation != NULL ? &a->compilation->stored : &none;
    if (a->compilation != NULL)
        NPUC_TRY(npuc_job_check_offload(job, a->compilation, err));
    if (out_bundle != NULL && stored->model == NULL)
        return npuc_fail(err, NPUC_UNSUPPORTED, "%s: npuc can compile nothing of it for an EPContext model",
                         job->path);
    if (out_bundle != NULL)
        NPUC_TRY(npuc_epcontext_pack(job, stored->model, rest, out_bundle, err));
    return ep_variant_create(a->source->settings, stored, &job->inputs, rest, a->split.rest_node_count,
                             out_variant, err);
}

npuc_status ep_source_compile(ep_source *source, const npuc_input_shape *shapes, size_t shape_count,
                              ep_variant **out_variant, npuc_buffer *out_bundle, npuc_error *err)
{
    npuc_plain_locale locale;
    NPUC_TRY(npuc_plain_locale_enter(&locale, err));
    attempt a = {source, shapes, shape_count};
    npuc_status status = make_variant(&a, out_variant, out_bundle, err);
    npuc_compilation_destroy(a.compilation);
    npuc_job_drop_graphs(&source->job);
    npuc_onnx_split_release(&a.split);
    npuc_plain_locale_leave(&locale);
    return status;
}
