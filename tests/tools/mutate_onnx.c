/* Imports models and damaged copies of them, each of which must give an error message or a graph that
 * runs.
 *
 *     mutate_onnx SCRATCH_FILE SEED COPIES MODEL...
 *
 * Prints how many files were accepted and how many refused. After a crash, SCRATCH_FILE holds the culprit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "frontend/reader.h"
#include "ir/eval/evaluate.h"
#include "ir/eval/portable.h"

enum {
    SMALL = 1 << 16 /* the most bytes or operations of a node that is worth running */
};

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

static void mutate(uint8_t *bytes, size_t size, uint64_t *state)
{
    static const uint8_t edges[] = {0, 1, 2, 3, 4, 7, 8, 9, 0x7F, 0x80, 0xFF};
    for (uint32_t left = 1 + next_random(state) % 3; left > 0; left--) {
        uint8_t *byte = &bytes[next_random(state) % size];
        uint32_t how = next_random(state) % 4, value = next_random(state);
        *byte = how == 0   ? edges[value % sizeof edges]
                : how == 1 ? *byte ^ 1u << value % 8
                : how == 2 ? *byte + value % 5 - 2
                           : bytes[value % size];
    }
}

static bool is_small(npuc_arena *arena, const npuc_node *node)
{
    npuc_portable_plan plan = {0};
    npuc_error ignored;
    bool small = npuc_type_bytes(&node->type) <= SMALL;
    if (small && npuc_node_is_work(node))
        small = npuc_portable_plan_node(arena, node, &plan, &ignored) == NPUC_OK;
    for (size_t i = 0; small && i < plan.calls.count; i++)
        small = plan.calls.items[i].cost <= SMALL;
    return small;
}

/* Whatever passes the type checks must keep the kernels within bounds. */
static npuc_status run_if_small(const npuc_graph *graph, npuc_error *err)
{
    npuc_arena arena = {0};
    const void **inputs = NPUC_NEW(&arena, const void *, graph->inputs.count);
    bool small = inputs != NULL;
    NPUC_EACH_NODE (node, graph)
        small = small && is_small(&arena, node);
    for (size_t i = 0; small && i < graph->inputs.count; i++)
        inputs[i] = npuc_arena_alloc(&arena, npuc_type_bytes(&graph->inputs.items[i]->type), 1);
    npuc_status status = small ? npuc_evaluate_graph(graph, inputs, NULL, NULL, err) : NPUC_OK;
    npuc_arena_release(&arena);
    return status;
}

static npuc_status import(const char *path, npuc_error *err)
{
    npuc_reader reader = {0};
    npuc_graph *graph = NULL;
    npuc_status status = npuc_reader_open(path, &reader, err);
    if (status == NPUC_OK)
        status = npuc_reader_import(&reader, NULL, 0, NULL, &graph, err);
    if (status == NPUC_OK)
        status = npuc_graph_verify(graph, err);
    if (status == NPUC_OK)
        status = run_if_small(graph, err);
    npuc_graph_destroy(graph);
    npuc_reader_close(&reader);
    return status;
}

typedef struct campaign {
    const char *scratch;
    uint64_t state;
    long copies, accepted, refused;
    npuc_error err;
} campaign;

static bool try_copies(campaign *run, npuc_bytes original, uint8_t *copy)
{
    for (long i = 0; i <= run->copies; i++) {
        memcpy(copy, original.data, original.size);
        if (i > 0)
            mutate(copy, original.size, &run->state);
        remove(run->scratch); /* Replacing a file makes some file systems write it out. */
        if (npuc_file_write(run->scratch, (npuc_bytes){copy, original.size}, &run->err) != NPUC_OK)
            return false;
        npuc_status status = import(run->scratch, &run->err);
        if (status == NPUC_INTERNAL ||
            (status != NPUC_OK && !npuc_starts_with(run->err.message, run->scratch)))
            return false;
        run->accepted += status == NPUC_OK;
        run->refused += status != NPUC_OK;
    }
    return true;
}

static bool try_model(campaign *run, const char *path)
{
    npuc_file file;
    if (npuc_file_open(path, &file, &run->err) != NPUC_OK)
        return false;
    uint8_t *copy = file.bytes.size > 0 ? malloc(file.bytes.size) : NULL;
    bool ok = copy != NULL && try_copies(run, file.bytes, copy);
    free(copy);
    npuc_file_close(&file);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    campaign run = {argv[1], strtoull(argv[2], NULL, 10), strtol(argv[3], NULL, 10)};
    for (int i = 4; i < argc; i++) {
        if (!try_model(&run, argv[i])) {
            fprintf(stderr, "%s: %s\n", argv[i], run.err.message);
            return 1;
        }
    }
    printf("%ld %ld\n", run.accepted, run.refused);
    return 0;
}
