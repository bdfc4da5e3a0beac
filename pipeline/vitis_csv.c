/* The two tables of nodes, which readers join by their first column. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/vitis_output.h"

typedef struct row {
    const cJSON *node;
    const char *name;
    size_t position; /* in the report */
    size_t repeat;   /* how many earlier rows have this name */
} row;

static int compare_positions(const void *a, const void *b)
{
    size_t left = ((const row *)a)->position, right = ((const row *)b)->position;
    return (left > right) - (left < right);
}

static int compare_names(const void *a, const void *b)
{
    int order = strcmp(((const row *)a)->name, ((const row *)b)->name);
    return order != 0 ? order : compare_positions(a, b);
}

/* Sorted by name, on the heap. NULL when memory runs out. */
static row *list_rows(const cJSON *report, size_t *out_count)
{
    const cJSON *nodes = npuc_json_at(report, "nodes");
    row *rows = calloc((size_t)cJSON_GetArraySize(nodes) + 1, sizeof *rows);
    *out_count = 0;
    if (rows == NULL)
        return NULL;
    size_t count = 0;
    NPUC_EACH_JSON (node, nodes) {
        rows[count] = (row){node, npuc_json_text(node, "name"), count};
        count++;
    }
    qsort(rows, count, sizeof *rows, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(rows[i].name, rows[i - 1].name) == 0)
            rows[i].repeat = rows[i - 1].repeat + 1;
    *out_count = count;
    return rows;
}

/* "=Conv->y", the name of an unnamed node, is a syntax error to a spreadsheet whatever follows the arrow. */
static bool could_be_formula(const row *r)
{
    const char *op = npuc_json_text(r->node, "op");
    bool is_unnamed = r->name[0] == '=' && npuc_starts_with(r->name + 1, op) &&
                      npuc_starts_with(r->name + 1 + strlen(op), "->");
    return !is_unnamed && strspn(r->name, "=+-@\t\r") > 0;
}

static void write_name(const row *r, npuc_buffer *text)
{
    const char *quote = strpbrk(r->name, ",\"\r\n") != NULL ? "\"" : "";
    npuc_buffer_printf(text, "%s%s", quote, could_be_formula(r) ? "'" : "");
    for (const char *at = r->name; *at != '\0'; at++)
        npuc_buffer_append(text, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    if (r->repeat > 0)
        npuc_buffer_printf(text, "/duplicated_%zu", r->repeat);
    npuc_buffer_printf(text, "%s", quote);
}

void npuc_vitis_write_gops(const cJSON *report, npuc_buffer *text)
{
    size_t count;
    row *rows = list_rows(report, &count);
    text->failed |= rows == NULL;
    npuc_buffer_printf(text, "Node,OPs,Note\n");
    for (size_t i = 0; rows != NULL && i < count; i++) {
        write_name(&rows[i], text);
        npuc_buffer_printf(text, ",%" PRIu64 "\n", npuc_json_count(rows[i].node, "ops"));
    }
    free(rows);
}

void npuc_vitis_write_trace(const cJSON *report, npuc_buffer *text)
{
    size_t count;
    row *rows = list_rows(report, &count);
    text->failed |= rows == NULL;
    if (rows != NULL)
        qsort(rows, count, sizeof *rows, compare_positions);
    npuc_buffer_printf(text, "Node, Type, Subgraph/CustomOp, Status\n");
    for (size_t i = 0; rows != NULL && i < count; i++) {
        const cJSON *node = rows[i].node;
        const char *device = npuc_json_text(node, "device"), *rule = npuc_json_text(node, "rule");
        bool offloaded = strcmp(device, "npu") == 0;
        write_name(&rows[i], text);
        npuc_buffer_printf(text, ",%s,%s,%s\n", npuc_json_text(node, "op"),
                           offloaded ? npuc_json_text(node, "subgraph") : "",
                           offloaded         ? "offloaded"
                           : rule[0] != '\0' ? rule
                                             : device);
    }
    free(rows);
}
