#include "program.h"

#include <stdlib.h>
#include <string.h>

/* Each variant holds its weights, arenas and threads. One that is dropped comes back from the cache. */
enum {
    MAX_VARIANTS = 16
};

enum {
    MAX_COPIED_BYTES = 256
};

typedef struct slot {
    ep_variant *variant;
    size_t user_count;
    struct slot *next;
} slot;

/* An initializer that is also an input, so that a run may replace it. npuc has compiled it in. */
typedef struct weight {
    size_t index;         /* among the node's inputs */
    const void *original; /* never read */
    const void *copy;
    size_t size_bytes;
} weight;

struct ep_program {
    OrtNodeComputeInfo callbacks;
    npuc_arena arena;
    ep_ports ports;
    NPUC_LIST(weight) weights;
    ep_source *source;
    pthread_mutex_t compile_lock; /* guards the source; it is taken before `lock` */
    pthread_mutex_t lock;         /* guards the slots */
    slot *slots;                  /* the latest used first */
};

/* The address at which a run finds a weight proves nothing, since a caller may change its own array there.
 * Only ONNX Runtime's own tensor is taken on trust. It copies small ones, so their first address can be
 * reused. */
static bool is_unchanged(const weight *w, const ep_tensor *tensor)
{
    if (tensor->size_bytes != w->size_bytes)
        return false;
    if (w->size_bytes == 0 || (w->size_bytes > MAX_COPIED_BYTES && tensor->data == w->original))
        return true;
    return memcmp(tensor->data, w->copy, w->size_bytes) == 0;
}

static npuc_status check_weights(const ep_program *program, const OrtKernelContext *call, npuc_error *err)
{
    for (size_t i = 0; i < program->weights.count; i++) {
        const weight *w = &program->weights.items[i];
        const OrtValue *value;
        ep_tensor tensor;
        EP_TRY(ort->KernelContext_GetInput(call, w->index, &value));
        NPUC_TRY(ep_tensor_view(value, &tensor, err));
        if (!is_unchanged(w, &tensor)) {
            npuc_error_set(err, NPUC_UNSUPPORTED,
                           "'%s' has an initializer, which is compiled in and cannot be replaced",
                           program->ports.inputs.items[w->index]);
            return npuc_error_hint(err,
                                   "remove the initializer from the model, so that it is an ordinary input");
        }
    }
    return NPUC_OK;
}

/* Leaves `*out_slot` NULL if no variant fits. Needs the lock. */
static npuc_status search(ep_program *program, const OrtKernelContext *call, slot **out_slot, npuc_error *err)
{
    for (slot **link = &program->slots; *link != NULL; link = &(*link)->next) {
        slot *found = *link;
        const npuc_bound_input *misfit;
        NPUC_TRY(ep_variant_compare(found->variant, call, &misfit, err));
        if (misfit != NULL && program->source == NULL)
            return npuc_fail(err, NPUC_BAD_ARGUMENT,
                             "input '%s' must be %s, because the model was compiled for that", misfit->name,
                             npuc_type_format(&misfit->type).text);
        if (misfit != NULL)
            continue;
        *link = found->next;
        found->next = program->slots;
        found->user_count++;
        *out_slot = program->slots = found;
        break;
    }
    return NPUC_OK;
}

static npuc_status find(ep_program *program, const OrtKernelContext *call, slot **out_slot, npuc_error *err)
{
    pthread_mutex_lock(&program->lock);
    npuc_status status = search(program, call, out_slot, err);
    pthread_mutex_unlock(&program->lock);
    return status;
}

static void drop_slot(slot **link)
{
    slot *dropped = *link;
    *link = dropped->next;
    ep_variant_destroy(dropped->variant);
    free(dropped);
}

/* An input that the model lacks would be passed over in silence. */
static npuc_status bind(const ep_program *program, ep_variant *variant, npuc_error *err)
{
    NPUC_TRY(ep_variant_bind(variant, &program->ports, err));
    for (size_t index = 0; index < program->ports.inputs.count; index++) {
        bool is_known = false;
        for (size_t i = 0; i < program->weights.count; i++)
            is_known |= program->weights.items[i].index == index;
        for (size_t i = 0; i < variant->inputs.count; i++)
            is_known |=
                variant->input_places[i].kind == EP_NODE_INPUT && variant->input_places[i].index == index;
        if (!is_known)
            return npuc_fail(err, NPUC_BAD_MODEL,
                             "ONNX Runtime's graph has an input '%s', but the compiled model does not",
                             program->ports.inputs.items[index]);
    }
    return NPUC_OK;
}

/* Takes over the variant, even if it fails. */
static npuc_status add(ep_program *program, ep_variant *variant, npuc_error *err)
{
    slot *added = malloc(sizeof *added);
    npuc_status status = added != NULL ? bind(program, variant, err) : npuc_out_of_memory(err);
    if (status != NPUC_OK) {
        ep_variant_destroy(variant);
        free(added);
        return status;
    }
    pthread_mutex_lock(&program->lock);
    *added = (slot){variant, 0, program->slots};
    program->slots = added;
    size_t count = 0;
    for (slot **link = &program->slots; *link != NULL;) {
        if (++count > MAX_VARIANTS && (*link)->user_count == 0)
            drop_slot(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&program->lock);
    return NPUC_OK;
}

static npuc_status take_shape(const ep_program *program, const OrtKernelContext *call,
                              npuc_input_shape *shape, npuc_error *err)
{
    for (size_t i = 0; i < program->ports.inputs.count; i++) {
        if (strcmp(program->ports.inputs.items[i], shape->name) != 0)
            continue;
        const OrtValue *value;
        ep_tensor tensor;
        EP_TRY(ort->KernelContext_GetInput(call, i, &value));
        NPUC_TRY(ep_tensor_view(value, &tensor, err));
        if (tensor.rank > NPUC_MAX_RANK)
            return npuc_fail(err, NPUC_UNSUPPORTED, "input '%s' has more than %d dimensions", shape->name,
                             NPUC_MAX_RANK);
        shape->dims.count = (int32_t)tensor.rank;
        for (size_t axis = 0; axis < tensor.rank; axis++)
            shape->dims.at[axis] = tensor.dims[axis];
    }
    return NPUC_OK;
}

/* Needs the compile lock, which also makes the source's shapes free to overwrite. */
static npuc_status find_or_compile(ep_program *program, const OrtKernelContext *call, slot **out_slot,
                                   npuc_error *err)
{
    NPUC_TRY(find(program, call, out_slot, err));
    if (*out_slot != NULL)
        return NPUC_OK;
    ep_shapes *shapes = &program->source->declared;
    for (size_t i = 0; i < shapes->count; i++)
        NPUC_TRY(take_shape(program, call, &shapes->items[i], err));
    ep_variant *variant;
    NPUC_TRY(ep_source_compile(program->source, shapes->items, shapes->count, &variant, NULL, err));
    NPUC_TRY(add(program, variant, err));
    NPUC_TRY(find(program, call, out_slot, err));
    if (*out_slot == NULL)
        return npuc_fail(err, NPUC_BAD_MODEL, "%s: its inputs are not those of ONNX Runtime's model",
                         program->source->job.path);
    return NPUC_OK;
}

static npuc_status run(ep_program *program, OrtKernelContext *call, npuc_error *err)
{
    slot *used = NULL;
    NPUC_TRY(check_weights(program, call, err));
    NPUC_TRY(find(program, call, &used, err));
    if (used == NULL) {
        pthread_mutex_lock(&program->compile_lock);
        npuc_status status = find_or_compile(program, call, &used, err);
        pthread_mutex_unlock(&program->compile_lock);
        NPUC_TRY(status);
    }
    npuc_status status = ep_variant_run(used->variant, call, err);
    pthread_mutex_lock(&program->lock);
    used->user_count--;
    pthread_mutex_unlock(&program->lock);
    return status;
}

static OrtStatus *compute(OrtNodeComputeInfo *callbacks, void *state, OrtKernelContext *call)
{
    (void)state;
    npuc_error err;
    return ep_status(run((ep_program *)callbacks, call, &err), &err);
}

static OrtStatus *create_state(OrtNodeComputeInfo *callbacks, OrtNodeComputeContext *context,
                               void **out_state)
{
    (void)context;
    *out_state = callbacks;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *callbacks, void *state)
{
    (void)callbacks, (void)state;
}

static npuc_status note_weight(ep_program *program, const OrtValueInfo *input, size_t index, npuc_error *err)
{
    bool has_initializer;
    const OrtValue *value = NULL;
    EP_TRY(ort->ValueInfo_IsOptionalGraphInput(input, &has_initializer));
    if (has_initializer)
        EP_TRY(ort->ValueInfo_GetInitializerValue(input, &value));
    if (value == NULL)
        return NPUC_OK;
    ep_tensor tensor;
    NPUC_TRY(ep_tensor_view(value, &tensor, err));
    weight *w = NPUC_PUSH(&program->arena, &program->weights);
    if (w == NULL)
        return npuc_out_of_memory(err);
    *w = (weight){index, tensor.data, npuc_arena_copy(&program->arena, tensor.data, tensor.size_bytes),
                  tensor.size_bytes};
    return w->copy != NULL ? NPUC_OK : npuc_out_of_memory(err);
}

static npuc_status describe_node(ep_program *program, const OrtNode *node, npuc_error *err)
{
    ep_values inputs, outputs;
    NPUC_TRY(ep_node_ports(&program->arena, node, &inputs, &outputs, err));
    NPUC_TRY(ep_value_names(&program->arena, &inputs, &program->ports.inputs, err));
    return ep_value_names(&program->arena, &outputs, &program->ports.outputs, err);
}

/* Only the graph that was fused knows which of the node's inputs have initializers. */
static npuc_status note_weights(ep_program *program, const OrtGraph *graph, npuc_error *err)
{
    ep_values inputs, outputs;
    NPUC_TRY(ep_graph_ports(&program->arena, graph, &inputs, &outputs, err));
    for (size_t i = 0; i < inputs.count; i++) {
        const char *name;
        size_t index;
        EP_TRY(ort->GetValueInfoName(inputs.items[i], &name));
        if (ep_find_name(&program->ports.inputs, name, &index))
            NPUC_TRY(note_weight(program, inputs.items[i], index, err));
    }
    return NPUC_OK;
}

npuc_status ep_program_create(const OrtGraph *graph, const OrtNode *fused_node, ep_variant *first,
                              ep_source *source, ep_program **out_program, npuc_error *err)
{
    ep_program *program = malloc(sizeof *program);
    if (program == NULL) {
        ep_variant_destroy(first);
        return npuc_out_of_memory(err);
    }
    *program = (ep_program){.callbacks = {EP_API_VERSION, create_state, compute, release_state},
                            .source = source,
                            .compile_lock = PTHREAD_MUTEX_INITIALIZER,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    npuc_status status = describe_node(program, fused_node, err);
    if (status == NPUC_OK)
        status = note_weights(program, graph, err);
    if (status != NPUC_OK)
        ep_variant_destroy(first);
    else if (first != NULL)
        status = add(program, first, err);
    if (status == NPUC_OK)
        *out_program = program;
    else
        ep_program_destroy(&program->callbacks);
    return status;
}

OrtNodeComputeInfo *ep_program_callbacks(ep_program *program)
{
    return &program->callbacks;
}

void ep_program_destroy(OrtNodeComputeInfo *callbacks)
{
    ep_program *program = (ep_program *)callbacks;
    if (program == NULL)
        return;
    while (program->slots != NULL)
        drop_slot(&program->slots);
    pthread_mutex_destroy(&program->lock);
    pthread_mutex_destroy(&program->compile_lock);
    npuc_arena_release(&program->arena);
    free(program);
}

const ep_ports *ep_program_ports(const ep_program *program)
{
    return &program->ports;
}
