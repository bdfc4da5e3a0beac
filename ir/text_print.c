#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "ir/text.h"
#include "ir/text_syntax.h"

typedef struct printer {
    const npuc_graph *graph;
    npuc_print_options options;
    npuc_buffer *out;
    npuc_arena arena;
    npuc_name_table first_named;
    uint32_t *numbers; /* by id: an unnamed node's number, or what tells a node from an earlier namesake */
    uint32_t unnamed_count, repeat_count;
} printer;

static void put(printer *p, const char *text)
{
    npuc_buffer_append(p->out, text, strlen(text));
}

static void put_name(printer *p, const char *name)
{
    if (npuc_text_is_bare_name(name)) {
        put(p, name);
        return;
    }
    put(p, "\"");
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
            npuc_buffer_printf(p->out, "\\%02X", *at);
        else
            npuc_buffer_append(p->out, at, 1);
    }
    put(p, "\"");
}

static void put_value(printer *p, const npuc_node *node)
{
    put(p, "%");
    if (node->name != NULL)
        put_name(p, node->name);
    uint32_t number = node->id < p->graph->id_limit ? p->numbers[node->id] : 0;
    if (node->name == NULL || number > 0)
        npuc_buffer_printf(p->out, "%s%" PRIu32, node->name == NULL ? "" : "~", number);
}

static void assign_number(printer *p, const npuc_node *node)
{
    if (node->name == NULL)
        p->numbers[node->id] = p->unnamed_count++;
    else if (npuc_name_table_find(&p->first_named, node->name) != NULL)
        p->numbers[node->id] = ++p->repeat_count;
    else if (!npuc_name_table_put(&p->arena, &p->first_named, node->name, (void *)node))
        p->out->failed = true;
}

typedef struct digits {
    char text[32];
} digits;

/* The fewest digits that read back as the same element. */
static digits shortest(double value, npuc_dtype dtype)
{
    digits result = {"nan"};
    if (value == floor(value) && fabs(value) < 1e9) {
        snprintf(result.text, sizeof result.text, "%.0f", value);
        return result;
    }
    for (int precision = 1; precision <= 17 && !isnan(value); precision++) {
        double element;
        snprintf(result.text, sizeof result.text, "%.*g", precision, value);
        if (npuc_text_read_element(result.text, dtype, &element) &&
            npuc_element_real(&element, dtype, 0) == value)
            break;
    }
    return result;
}

static void put_real(printer *p, double value, npuc_dtype dtype)
{
    digits exact = shortest(value, dtype);
    if (dtype == NPUC_F64 && (float)value == value) {
        digits narrow = shortest(value, NPUC_F32);
        if (strlen(narrow.text) + 1 < strlen(exact.text)) {
            npuc_buffer_printf(p->out, "%sf", narrow.text);
            return;
        }
    }
    put(p, exact.text);
}

static void put_element(printer *p, const void *data, npuc_dtype dtype, int64_t index)
{
    if (npuc_dtype_is_float(dtype))
        put_real(p, npuc_element_real(data, dtype, index), dtype);
    else if (dtype == NPUC_U64)
        npuc_buffer_printf(p->out, "%" PRIu64, (uint64_t)npuc_element_integer(data, dtype, index));
    else
        npuc_buffer_printf(p->out, "%" PRId64, npuc_element_integer(data, dtype, index));
}

static void put_list(printer *p, const void *data, npuc_dtype dtype, int64_t count)
{
    put(p, "[");
    for (int64_t i = 0; i < count; i++) {
        put(p, i == 0 ? "" : ",");
        put_element(p, data, dtype, i);
    }
    put(p, "]");
}

static bool is_splat(const void *data, npuc_dtype dtype, int64_t count)
{
    size_t size = npuc_dtype_size(dtype);
    return count > 0 && memcmp(data, (const char *)data + size, (size_t)(count - 1) * size) == 0;
}

static uint32_t fnv1a(uint32_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 16777619u;
    return hash;
}

/* Every dump reads all the weights again, so large ones are first condensed, four words at a time. Each step
 * is invertible, so a lane changes whenever one of its words does. */
static uint32_t checksum(const void *data, size_t size)
{
    enum {
        LANES = 4,
        LARGE_BYTES = 128 << 10
    };
    uint64_t lanes[LANES] = {0};
    size_t condensed = size > LARGE_BYTES ? size - size % sizeof lanes : 0;
    for (size_t at = 0; at < condensed; at += sizeof lanes)
        for (size_t i = 0; i < LANES; i++) {
            uint64_t mixed = lanes[i] ^ npuc_load_u64((const uint8_t *)data + at + i * sizeof *lanes);
            lanes[i] = (mixed << 29 | mixed >> 35) * UINT64_C(0x9E3779B97F4A7C15);
        }
    uint32_t hash = fnv1a(2166136261u, lanes, condensed > 0 ? sizeof lanes : 0);
    return fnv1a(hash, (const uint8_t *)data + condensed, size - condensed);
}

static void put_elements(printer *p, const void *data, npuc_dtype dtype, int64_t count)
{
    if (is_splat(data, dtype, count))
        put_element(p, data, dtype, 0);
    else if (p->options.max_elements > 0 && count > p->options.max_elements)
        npuc_buffer_printf(p->out, "<%" PRId64 " elements, checksum %08" PRIx32 ">", count,
                           checksum(data, (size_t)count * npuc_dtype_size(dtype)));
    else
        put_list(p, data, dtype, count);
}

static void put_grid(printer *p, const char *before, const npuc_grid *grid)
{
    if (grid == NULL)
        return;
    const npuc_dtype_info *info = npuc_dtype_describe(grid->dtype);
    npuc_buffer_printf(p->out, "%s(%s", before, info->name);
    if (grid->count != 1)
        npuc_buffer_printf(p->out, " axis=%" PRId32, grid->axis);
    put(p, " scale=");
    put_elements(p, grid->scales, NPUC_F32, grid->count);
    if (grid->count > 0 &&
        (grid->zero_points[0] != 0 || !is_splat(grid->zero_points, NPUC_I32, grid->count))) {
        put(p, " zero=");
        put_elements(p, grid->zero_points, NPUC_I32, grid->count);
    }
    if (grid->min != info->min)
        npuc_buffer_printf(p->out, " min=%" PRId32, grid->min);
    if (grid->max != info->max)
        npuc_buffer_printf(p->out, " max=%" PRId32, grid->max);
    put(p, ")");
}

static void put_attr(printer *p, const npuc_attr_info *attr, const void *value)
{
    npuc_buffer_printf(p->out, "%s = ", attr->name);
    switch (attr->kind) {
    case NPUC_ATTR_INT:
        put_element(p, value, NPUC_I64, 0);
        break;
    case NPUC_ATTR_REAL:
        put_element(p, value, NPUC_F64, 0);
        break;
    case NPUC_ATTR_BOOL:
        put(p, *(const bool *)value ? "true" : "false");
        break;
    case NPUC_ATTR_ENUM:
        put(p, attr->names[npuc_load_u32(value)]);
        break;
    case NPUC_ATTR_INTS:
        put_list(p, ((const npuc_ints *)value)->at, NPUC_I64, ((const npuc_ints *)value)->count);
        break;
    default:
        put_list(p, ((const npuc_reals *)value)->at, NPUC_F64, ((const npuc_reals *)value)->count);
    }
}

static void put_attrs(printer *p, const npuc_node *node)
{
    const npuc_attrs defaults = npuc_text_default_attrs(node);
    bool any = false;
    for (const npuc_attr_info *attr = npuc_op_describe(node->op)->attrs; attr->name != NULL; attr++) {
        const char *value = (const char *)&node->attrs + attr->offset;
        npuc_attrs changed = defaults;
        memcpy((char *)&changed + attr->offset, value, npuc_attr_size(attr->kind));
        if (npuc_attrs_equal(node->op, &changed, &defaults))
            continue;
        put(p, any ? ", " : " {");
        put_attr(p, attr, value);
        any = true;
    }
    put(p, any ? "}" : "");
}

static void put_output(printer *p, const npuc_node *node)
{
    const npuc_node *value = npuc_node_input(node, 0);
    put(p, "output ");
    put_value(p, value);
    if (value->name == NULL || strcmp(value->name, node->name) != 0) {
        put(p, " as ");
        put_name(p, node->name);
    }
}

static void put_definition(printer *p, const npuc_node *node)
{
    bool is_transpose = node->op == NPUC_OP_VIEW &&
                        npuc_view_is_transpose(&node->attrs.view, &npuc_node_input(node, 0)->type);
    assign_number(p, node);
    put_value(p, node);
    npuc_buffer_printf(p->out, " = %s",
                       is_transpose ? "transpose" : npuc_text_keyword(node->op, &node->attrs).text);
    if (npuc_node_is_constant(node)) {
        put(p, " ");
        put_elements(p, node->data, node->type.dtype, npuc_type_elements(&node->type));
    }
    for (size_t i = 0; i < node->input_count; i++) {
        put(p, i == 0 ? " " : ", ");
        put_value(p, npuc_node_input(node, i));
        put_grid(p, " ", node->inputs[i].grid);
    }
    put_attrs(p, node);
    put_grid(p, " -> ", node->grid);
    npuc_buffer_printf(p->out, " : %s", npuc_dtype_describe(node->type.dtype)->name);
    put_list(p, node->type.dims, NPUC_I64, node->type.rank);
}

static void put_nodes(printer *p)
{
    NPUC_EACH_NODE (node, p->graph) {
        if (node->op == NPUC_OP_OUTPUT)
            put_output(p, node);
        else
            put_definition(p, node);
        for (size_t i = 0; p->options.show_sources && i < node->sources.count; i++) {
            put(p, i == 0 ? " # " : ", ");
            put_name(p, p->graph->source_nodes.items[node->sources.indices[i]].name);
        }
        put(p, "\n");
    }
}

void npuc_graph_print(const npuc_graph *graph, const npuc_print_options *options, npuc_buffer *text)
{
    printer p = {
        .graph = graph, .options = options != NULL ? *options : (npuc_print_options){0}, .out = text};
    p.numbers = NPUC_NEW(&p.arena, uint32_t, graph->id_limit);
    locale_t plain = p.numbers == NULL ? (locale_t)0 : newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain != (locale_t)0) {
        locale_t previous = uselocale(plain);
        put_nodes(&p);
        uselocale(previous);
        freelocale(plain);
    } else {
        text->failed = true;
    }
    npuc_arena_release(&p.arena);
}
