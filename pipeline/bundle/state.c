/* Which output feeds which input of the next run, and how its values get there. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "pipeline/bundle/bundle.h"

enum {
    MAX_LISTED_BYTES = 300,
    MAX_RATIO = 1 << 16 /* With this, one step already saturates 16 bits, and a product fits 63. */
};

static npuc_bundle_port *find_port(const npuc_bundle_ports *ports, const char *name, size_t length)
{
    for (size_t i = 0; i < ports->count; i++)
        if (strlen(ports->items[i].info.name) == length &&
            memcmp(ports->items[i].info.name, name, length) == 0)
            return &ports->items[i];
    return NULL;
}

static void explain_unknown(const npuc_bundle_ports *ports, const char *name, size_t length, npuc_error *err)
{
    npuc_error_set(err, NPUC_BAD_ARGUMENT, "the model has no %s '%.*s'", ports->role, (int)length, name);
    npuc_buffer names = {0};
    size_t listed = 0;
    for (; listed < ports->count && names.size < MAX_LISTED_BYTES; listed++)
        npuc_buffer_printf(&names, "%s'%s'", listed > 0 ? ", " : "", ports->items[listed].info.name);
    npuc_error_hint(err, "the form is OUTPUT=INPUT, and its %ss are %s%s", ports->role,
                    listed > 0 ? npuc_buffer_text(&names) : "none", listed < ports->count ? " and more" : "");
    npuc_buffer_release(&names);
}

/* A name may hold '=' itself, so each is tried as the divider. */
static npuc_status find_pair(const npuc_bundle *bundle, const char *text, const npuc_bundle_port **out_output,
                             npuc_bundle_port **out_input, npuc_error *err)
{
    const char *after_output = NULL;
    for (const char *at = strchr(text, '='); at != NULL; at = strchr(at + 1, '=')) {
        *out_output = find_port(&bundle->outputs, text, (size_t)(at - text));
        *out_input = find_port(&bundle->inputs, at + 1, strlen(at + 1));
        if (*out_output != NULL && *out_input != NULL)
            return NPUC_OK;
        after_output = *out_output != NULL ? at + 1 : after_output;
    }
    if (strchr(text, '=') == NULL)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "expected OUTPUT=INPUT");
    if (after_output != NULL)
        explain_unknown(&bundle->inputs, after_output, strlen(after_output), err);
    else
        explain_unknown(&bundle->outputs, text, strcspn(text, "="), err);
    return NPUC_BAD_ARGUMENT;
}

static npuc_type without_unit_axes(const npuc_type *type)
{
    npuc_type squeezed = {type->dtype};
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] != 1)
            squeezed.dims[squeezed.rank++] = type->dims[axis];
    return squeezed;
}

/* Wider integers are counters and the like. */
static bool is_quantized(const npuc_tensor_info *tensor)
{
    npuc_dtype dtype = tensor->type.dtype;
    return !npuc_dtype_is_float(dtype) && dtype != NPUC_BOOL && npuc_dtype_size(dtype) <= 2;
}

static npuc_status require_grid(const char *role, const npuc_tensor_info *tensor, npuc_error *err)
{
    if (tensor->scale > 0)
        return NPUC_OK;
    npuc_error_set(err, NPUC_UNSUPPORTED,
                   "%s '%s' has no single scale and zero point, so its real values are not known", role,
                   tensor->name);
    return npuc_error_hint(err, "quantize it as a whole, or leave out this --state and copy it yourself");
}

/* Converters often leave the two ends of a state with scales that differ only in their last bits. */
static bool keeps_every_value(const npuc_tensor_info *from, const npuc_tensor_info *to, double ratio)
{
    const npuc_dtype_info *info = npuc_dtype_describe(from->type.dtype);
    int64_t farthest = npuc_max(info->max - from->zero_point, from->zero_point - info->min);
    return from->type.dtype == to->type.dtype && from->zero_point == to->zero_point &&
           fabs(ratio - 1) * (double)farthest < 0.5;
}

static npuc_status plan_carry(npuc_bundle_state *state, npuc_error *err)
{
    const npuc_tensor_info *from = &state->output->info, *to = &state->input->info;
    if (state->output->varying_axis >= 0) {
        npuc_error_set(err, NPUC_UNSUPPORTED, "the data decide the size of output '%s'", from->name);
        return npuc_error_hint(err, "leave out this --state and copy it yourself");
    }
    npuc_type from_shape = without_unit_axes(&from->type), to_shape = without_unit_axes(&to->type);
    bool are_quantized = is_quantized(from) && is_quantized(to);
    if (!npuc_type_same_shape(&from_shape, &to_shape) ||
        (!are_quantized && from->type.dtype != to->type.dtype)) {
        npuc_error_set(err, NPUC_BAD_ARGUMENT, "output '%s' is %s, but input '%s' is %s", from->name,
                       npuc_type_format(&from->type).text, to->name, npuc_type_format(&to->type).text);
        return npuc_error_hint(err, "the ends of a state need one shape, and one type unless both are "
                                    "quantized; --io-type changes the types");
    }
    if (to->size_bytes == 0)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "input '%s' is empty, so there is nothing to keep",
                         to->name);
    if (!are_quantized)
        return NPUC_OK;
    NPUC_TRY(require_grid("output", from, err));
    NPUC_TRY(require_grid("input", to, err));
    double ratio = fmin((double)from->scale / to->scale, MAX_RATIO);
    state->is_rescaled = !keeps_every_value(from, to, ratio);
    state->multiplier = llround(ldexp(ratio, NPUC_BUNDLE_RESCALE_BITS));
    return NPUC_OK;
}

static npuc_status add_state(npuc_bundle *bundle, const char *text, npuc_error *err)
{
    const npuc_bundle_port *output = NULL;
    npuc_bundle_port *input = NULL;
    NPUC_TRY(find_pair(bundle, text, &output, &input, err));
    if (input->is_state)
        return npuc_fail(err, NPUC_BAD_ARGUMENT, "an earlier --state already feeds input '%s'",
                         input->info.name);
    input->is_state = true;
    npuc_bundle_state *state = NPUC_PUSH(&bundle->arena, &bundle->states);
    if (state == NULL)
        return npuc_out_of_memory(err);
    *state = (npuc_bundle_state){output, input};
    return plan_carry(state, err);
}

npuc_status npuc_bundle_find_states(npuc_bundle *bundle, npuc_error *err)
{
    const npuc_names *states = &bundle->request->states;
    for (size_t i = 0; i < states->count; i++)
        if (add_state(bundle, states->items[i], err) != NPUC_OK)
            return npuc_error_prefix(err, "--state %s", states->items[i]);
    return NPUC_OK;
}
