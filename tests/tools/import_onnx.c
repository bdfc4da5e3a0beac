/* Imports a model, for the tests of the front end.
 *
 *     import_onnx MODEL [--shape [NAME=]1x2x3]... ACTION...
 *
 * --run FOLDER    runs the reference evaluator on FOLDER/input_<k>, writes FOLDER/output_<k>, and prints each
 *                 output's type; the files hold bare elements
 * --operators     prints the operator of each node that computes something
 * --sources       prints "name, operator, OPs, follows, how many graph nodes carry it" for each source node
 * --ranges FOLDER writes the bytes of the cache key to FOLDER/weights and FOLDER/structure
 * --borrowed      prints how many bytes of constants lie in the mapped files, and how many do not */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "frontend/tflite.h"
#include "ir/eval/evaluate.h"

typedef struct session {
    npuc_arena arena;
    npuc_reader reader;
    npuc_graph *graph;
    npuc_error err;
} session;

static void write_log(void *user, npuc_severity severity, const char *text)
{
    (void)user;
    fprintf(stderr, "%s: %s\n", severity == NPUC_WARNING ? "warning" : "note", text);
}

static npuc_input_shape parse_shape(char *text)
{
    npuc_input_shape shape = {0};
    char *equals = strrchr(text, '=');
    if (equals != NULL) {
        *equals = '\0';
        shape.name = text;
        text = equals + 1;
    }
    for (; *text != '\0' && shape.dims.count < NPUC_MAX_RANK; text += *text != '\0')
        shape.dims.at[shape.dims.count++] = strtoll(text, &text, 10);
    return shape;
}

static npuc_status read_input(session *s, const char *path, const npuc_type *type, const void **out_data)
{
    npuc_file file;
    NPUC_TRY(npuc_file_open(path, &file, &s->err));
    size_t size = file.bytes.size;
    *out_data = npuc_arena_copy(&s->arena, size > 0 ? file.bytes.data : (const void *)"", size);
    npuc_file_close(&file);
    if (size != npuc_type_bytes(type))
        return npuc_fail(&s->err, NPUC_INTERNAL, "%s does not hold %s", path, npuc_type_format(type).text);
    return NPUC_OK;
}

static npuc_status run(session *s, const char *folder)
{
    const npuc_graph *graph = s->graph;
    const void **inputs = NPUC_NEW(&s->arena, const void *, graph->inputs.count);
    void **outputs = NPUC_NEW(&s->arena, void *, graph->outputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        NPUC_TRY(read_input(s, npuc_arena_printf(&s->arena, "%s/input_%zu", folder, i),
                            &graph->inputs.items[i]->type, &inputs[i]));
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = npuc_arena_alloc(&s->arena, npuc_type_bytes(&graph->outputs.items[i]->type), 1);
    NPUC_TRY(npuc_evaluate_graph(graph, inputs, outputs, NULL, &s->err));
    for (size_t i = 0, count = npuc_graph_model_outputs(graph); i < count; i++) {
        npuc_type *type = &graph->outputs.items[i]->type;
        for (size_t j = 0; j < graph->extents.count; j++)
            if (graph->extents.items[j].output == i)
                type->dims[graph->extents.items[j].axis] =
                    npuc_element_integer(outputs[count + j], NPUC_I64, 0);
        printf("%s\n", npuc_type_format(type).text);
        NPUC_TRY(npuc_file_write(npuc_arena_printf(&s->arena, "%s/output_%zu", folder, i),
                                 (npuc_bytes){outputs[i], npuc_type_bytes(type)}, &s->err));
    }
    return NPUC_OK;
}

static void print_operators(const npuc_graph *graph)
{
    NPUC_EACH_NODE (node, graph)
        if (npuc_node_is_work(node))
            puts(npuc_op_describe(node->op)->name);
}

static void print_sources(const npuc_graph *graph)
{
    for (size_t i = 0; i < graph->source_nodes.count; i++) {
        const npuc_source_node *source = &graph->source_nodes.items[i];
        size_t carriers = 0;
        NPUC_EACH_NODE (node, graph)
            carriers += npuc_node_is_work(node) && node->sources.indices[0] == i;
        printf("%s\t%s\t%" PRIu64 "\t%s\t%zu\n", source->name, source->op, source->ops,
               source->follows != NPUC_NO_SOURCE ? graph->source_nodes.items[source->follows].name : "",
               carriers);
    }
}

static void print_borrowed(const session *s)
{
    npuc_byte_ranges ranges = s->reader.format->bytes(s->reader.model).weights;
    size_t borrowed = 0, total = 0;
    NPUC_EACH_NODE (node, s->graph) {
        size_t size = npuc_node_is_constant(node) ? npuc_type_bytes(&node->type) : 0;
        total += size;
        for (size_t i = 0; i < ranges.count; i++)
            borrowed +=
                (uintptr_t)node->data - (uintptr_t)ranges.items[i].data < ranges.items[i].size ? size : 0;
    }
    printf("%zu %zu\n", borrowed, total - borrowed);
}

static npuc_status write_ranges(session *s, const char *folder, const char *name, npuc_byte_ranges ranges)
{
    return npuc_file_write_parts(npuc_arena_printf(&s->arena, "%s/%s", folder, name), ranges.items,
                                 ranges.count, &s->err);
}

static npuc_status check_graph(session *s)
{
    NPUC_TRY(npuc_graph_verify(s->graph, &s->err));
    NPUC_EACH_NODE (node, s->graph) {
        bool converts = node->op == NPUC_OP_QUANTIZE || node->op == NPUC_OP_DEQUANTIZE;
        /* A .tflite has no operator that dequantizes an operand. */
        bool is_implied = node->op == NPUC_OP_DEQUANTIZE && s->reader.format == &npuc_format_tflite;
        if (npuc_node_is_work(node) &&
            ((node->sources.count != 1 && !is_implied) || npuc_node_has_grids(node) != converts))
            return npuc_fail(&s->err, NPUC_INTERNAL, "node %u has no source, or grids that it should not",
                             node->id);
    }
    return NPUC_OK;
}

static npuc_status import_and_act(session *s, char **arguments)
{
    const char *path = *arguments++;
    npuc_input_shape shapes[8];
    size_t shape_count = 0;
    for (; *arguments && strcmp(*arguments, "--shape") == 0 && shape_count < NPUC_COUNT(shapes);
         arguments += 2)
        shapes[shape_count++] = parse_shape(arguments[1]);

    npuc_log log = {write_log};
    NPUC_TRY(npuc_reader_open(path, &s->reader, &s->err));
    NPUC_TRY(npuc_reader_import(&s->reader, shapes, shape_count, &log, &s->graph, &s->err));
    NPUC_TRY(check_graph(s));
    for (; *arguments != NULL; arguments++) {
        if (strcmp(*arguments, "--run") == 0) {
            NPUC_TRY(run(s, *++arguments));
        } else if (strcmp(*arguments, "--ranges") == 0) {
            NPUC_TRY(
                write_ranges(s, *++arguments, "weights", s->reader.format->bytes(s->reader.model).weights));
            NPUC_TRY(
                write_ranges(s, *arguments, "structure", s->reader.format->bytes(s->reader.model).structure));
        } else if (strcmp(*arguments, "--operators") == 0) {
            print_operators(s->graph);
        } else if (strcmp(*arguments, "--sources") == 0) {
            print_sources(s->graph);
        } else if (strcmp(*arguments, "--borrowed") == 0) {
            print_borrowed(s);
        } else {
            return npuc_fail(&s->err, NPUC_INTERNAL, "unknown action %s", *arguments);
        }
    }
    return NPUC_OK;
}

/* Exit status: 1 for a bad model or shape, 3 for a valid model that is not supported, 4 for any other fault.
 */
int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    session s = {0};
    npuc_status status = import_and_act(&s, argv + 1);
    if (status != NPUC_OK)
        fprintf(stderr, "error: %s\nhint: %s\n", s.err.message, s.err.hint);
    npuc_graph_destroy(s.graph);
    npuc_reader_close(&s.reader);
    npuc_arena_release(&s.arena);
    if (status == NPUC_BAD_MODEL || status == NPUC_BAD_ARGUMENT || status == NPUC_IO_ERROR)
        return 1;
    return status == NPUC_OK ? 0 : status == NPUC_UNSUPPORTED ? 3 : 4;
}
