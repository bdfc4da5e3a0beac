#include "ir/text_syntax.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checked.h"

npuc_keyword npuc_text_keyword(npuc_op op, const npuc_attrs *attrs)
{
    npuc_keyword keyword;
    snprintf(keyword.text, sizeof keyword.text, "%s%s", op == NPUC_OP_REDUCE ? "reduce_" : "",
             npuc_op_function_name(op, attrs));
    return keyword;
}

const npuc_attr_info *npuc_text_function_attr(npuc_op op)
{
    const npuc_attr_info *first = npuc_op_describe(op)->attrs;
    return first->name != NULL && strcmp(first->name, "function") == 0 ? first : NULL;
}

static npuc_window default_window(const npuc_node *node)
{
    int rank = (int)npuc_max(npuc_node_input(node, 0)->type.rank - 2, 0);
    npuc_ints ones = npuc_ints_filled(rank, 1), zeros = npuc_ints_filled(rank, 0);
    npuc_window window = {ones, ones, ones, zeros, zeros, .groups = 1};
    for (int i = 0; node->input_count > 1 && i < rank && 2 + i < npuc_node_input(node, 1)->type.rank; i++)
        window.size.at[i] = npuc_node_input(node, 1)->type.dims[2 + i];
    return window;
}

static npuc_reals default_scales(const npuc_type *x, const npuc_type *result)
{
    npuc_reals scales = {result->rank};
    for (int axis = 0; axis < result->rank; axis++)
        scales.at[axis] =
            axis >= x->rank || x->dims[axis] == 0 ? 1 : (double)result->dims[axis] / (double)x->dims[axis];
    return scales;
}

npuc_attrs npuc_text_default_attrs(const npuc_node *node)
{
    npuc_attrs attrs;
    memset(&attrs, 0, sizeof attrs);
    const npuc_attr_info *function = npuc_text_function_attr(node->op);
    if (function != NULL)
        memcpy((char *)&attrs + function->offset, (const char *)&node->attrs + function->offset,
               npuc_attr_size(function->kind));
    if (node->input_count == 0)
        return attrs;
    const npuc_type *x = &npuc_node_input(node, 0)->type;
    npuc_ints shape = npuc_ints_of_shape(&node->type), zeros = npuc_ints_filled(x->rank, 0);
    switch (node->op) {
    case NPUC_OP_CAST:
    case NPUC_OP_BITCAST:
        attrs.to = node->type.dtype;
        break;
    case NPUC_OP_UNARY:
        attrs.unary.alpha = attrs.unary.function == NPUC_UNARY_CLAMP ? -INFINITY : 0;
        attrs.unary.beta = attrs.unary.function == NPUC_UNARY_CLAMP ? INFINITY : 0;
        break;
    case NPUC_OP_CONV:
    case NPUC_OP_CONV_TRANSPOSE:
    case NPUC_OP_MAX_POOL:
    case NPUC_OP_AVERAGE_POOL:
        attrs.window = default_window(node);
        break;
    case NPUC_OP_RESIZE:
        attrs.resize.shape = shape;
        attrs.resize.scales = default_scales(x, &node->type);
        break;
    case NPUC_OP_RESHAPE:
        attrs.shape = shape;
        break;
    case NPUC_OP_VIEW:
        attrs.view = (npuc_view){shape, npuc_ints_iota(x->rank), zeros, npuc_ints_filled(x->rank, 1)};
        break;
    case NPUC_OP_PAD:
        attrs.pad.before = attrs.pad.after = zeros;
        break;
    default:
        break;
    }
    return attrs;
}

size_t npuc_attr_size(npuc_attr_kind kind)
{
    static const size_t sizes[] = {
        [NPUC_ATTR_INT] = sizeof(int64_t),    [NPUC_ATTR_REAL] = sizeof(double),
        [NPUC_ATTR_BOOL] = sizeof(bool),      [NPUC_ATTR_ENUM] = sizeof(npuc_unary),
        [NPUC_ATTR_INTS] = sizeof(npuc_ints), [NPUC_ATTR_REALS] = sizeof(npuc_reals),
    };
    return sizes[kind];
}

bool npuc_text_is_name_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '/';
}

bool npuc_text_is_bare_name(const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if (!npuc_text_is_name_char(*at))
            return false;
    return name[strspn(name, "0123456789")] != '\0';
}

/* A final f marks a float32, which then needs fewer digits where a double is expected. */
static bool read_real(const char *text, npuc_dtype dtype, void *out_element)
{
    char *end;
    double value = strtod(text, &end);
    bool is_marked = end != text && strcmp(end, "f") == 0;
    if (end == text || (*end != '\0' && !is_marked))
        return false;
    npuc_element_set_real(out_element, dtype, 0, dtype != NPUC_F64 || is_marked ? strtof(text, NULL) : value);
    return !isinf(npuc_element_real(out_element, dtype, 0)) || strstr(text, "inf") != NULL;
}

bool npuc_text_read_element(const char *text, npuc_dtype dtype, void *out_element)
{
    const npuc_dtype_info *info = npuc_dtype_describe(dtype);
    if (info->is_float)
        return read_real(text, dtype, out_element);
    if (dtype == NPUC_BOOL && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        text = text[0] == 't' ? "1" : "0";
    char *end;
    errno = 0;
    int64_t value = dtype == NPUC_U64 ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
    npuc_element_set_integer(out_element, dtype, 0, value);
    bool fits = dtype == NPUC_U64 ? text[0] != '-' : value >= info->min && value <= info->max;
    return fits && errno == 0 && end != text && *end == '\0';
}
