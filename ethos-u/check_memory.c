/* The rules on what one operation reads and writes: bounds, constants, undefined data, tables and overlap. */
#include "ethos-u/checker.h"

enum {
    BLOCK_WORK = 64 /* Finding a block's footprints takes about as long as this many steps through them. */
};

static bool can_afford(checker *c, const npuc_ethos_footprint *footprint)
{
    if (c->work_left >= 0)
        c->work_left -= footprint->work;
    return c->work_left >= 0;
}

int64_t checker_common_byte(checker *c, const npuc_ethos_footprint *a, const npuc_ethos_footprint *b)
{
    if (a->region != b->region || a->region == 0 || a->begin >= b->end || b->begin >= a->end)
        return -1;
    if (!can_afford(c, a) || !can_afford(c, b))
        return -1;
    npuc_ethos_set_assign(c->marks, a, true);
    int64_t offset = npuc_ethos_set_find(c->marks, b, true);
    npuc_ethos_set_assign(c->marks, a, false);
    return offset;
}

/* Keeps the access in the operation's next slot, whose footprint is set, if it is allowed. */
static void admit(checker *c, checker_operation *operation, const char *name, bool is_write,
                  const npuc_ethos_feature_map *map)
{
    checker_access *access = &operation->accesses[operation->access_count];
    const npuc_ethos_footprint *footprint = &access->footprint;
    int64_t size = c->region_bytes[footprint->region];
    if (is_write && footprint->region == 0) {
        checker_report(c, NPUC_ETHOS_RULE_READ_ONLY, "%s is at %s, which holds constants", name,
                       checker_place(0, footprint->begin).text);
    } else if (footprint->begin < 0 || footprint->end > size) {
        checker_report(c, NPUC_ETHOS_RULE_BOUNDS, "%s: %lld bytes at %s, which has %lld", name,
                       (long long)(footprint->end - footprint->begin),
                       checker_place(footprint->region, footprint->begin).text, (long long)size);
    } else {
        access->name = name;
        access->is_write = is_write;
        access->map = map;
        operation->access_count++;
    }
}

static void add_range(checker *c, checker_operation *operation, const char *name, bool is_write,
                      npuc_ethos_range range)
{
    npuc_ethos_footprint_of_range(range, &operation->accesses[operation->access_count].footprint);
    admit(c, operation, name, is_write, NULL);
}

static void add_map(checker *c, checker_operation *operation, const char *name, bool is_write,
                    const npuc_ethos_feature_map *map)
{
    npuc_ethos_footprint_of_map(map, &operation->accesses[operation->access_count].footprint);
    admit(c, operation, name, is_write, map);
}

static void list_kernel_accesses(checker *c, checker_operation *operation)
{
    const npuc_ethos_kernel *kernel = &operation->command.kernel;
    add_map(c, operation, "the IFM", false, &kernel->ifm);
    if (kernel->reads_ifm2)
        add_map(c, operation, "IFM2", false, &kernel->ifm2);
    for (int core = 0; core < kernel->cores && npuc_ethos_has_weights(kernel->code); core++) {
        add_range(c, operation, "the weights", false, kernel->weights[core]);
        add_range(c, operation, "the scales", false, kernel->scales[core]);
    }
    add_map(c, operation, "the OFM", true, &kernel->ofm);

    const npuc_ethos_activation *activation = &kernel->activation;
    if (npuc_ethos_uses_table(kernel))
        add_range(c, operation, "the table", false,
                  (npuc_ethos_range){CHECKER_SHRAM, activation->table_address, activation->table_bytes});
    else if (npuc_ethos_shares_table_banks(c->config))
        add_range(
            c, operation, "working memory", true,
            (npuc_ethos_range){CHECKER_SHRAM, npuc_ethos_table_address(c->config), NPUC_ETHOS_TABLE_BYTES});
}

static void list_dma_accesses(checker *c, checker_operation *operation)
{
    const npuc_ethos_dma *dma = &operation->command.dma;
    npuc_ethos_range destination = dma->destination;
    if (dma->to_shram)
        destination.region = CHECKER_SHRAM;
    add_range(c, operation, "the DMA's source", false, dma->source);
    add_range(c, operation, "the DMA's destination", true, destination);
}

/* A DMA may move a tensor together with the padding of its bricks or of its length, so it is enough that it
 * finds some data. What it writes then counts as defined. */
static void check_defined(checker *c, const checker_access *access, bool is_dma)
{
    const npuc_ethos_footprint *footprint = &access->footprint;
    if (footprint->region == 0 || !can_afford(c, footprint))
        return;
    const uint64_t *defined = c->defined[footprint->region];
    int64_t offset = npuc_ethos_set_find(defined, footprint, false);
    if (offset < 0 || (is_dma && npuc_ethos_set_find(defined, footprint, true) >= 0))
        return;
    if (footprint->region == CHECKER_SHRAM)
        checker_report(c, NPUC_ETHOS_RULE_TABLE, "the table reaches %s, which was never loaded%s",
                       checker_place(CHECKER_SHRAM, offset).text,
                       npuc_ethos_shares_table_banks(c->config) ? " or has since been working memory" : "");
    else
        checker_report(c, NPUC_ETHOS_RULE_UNDEFINED, "%s: nothing has written %s", access->name,
                       checker_place(footprint->region, offset).text);
}

static bool has_same_addresses(const npuc_ethos_feature_map *a, const npuc_ethos_feature_map *b)
{
    npuc_ethos_tile tiles_a[4], tiles_b[4];
    int tile_count = npuc_ethos_tiles(a, tiles_a);
    bool same = tile_count == npuc_ethos_tiles(b, tiles_b) && a->element_bytes == b->element_bytes &&
                a->depth == b->depth && (a->height == 1 || a->stride_y == b->stride_y) &&
                (a->width == 1 || a->stride_x == b->stride_x) &&
                (a->depth <= NPUC_ETHOS_BRICK_DEPTH || a->stride_c == b->stride_c);
    for (int i = 0; same && i < tile_count; i++)
        same = tiles_a[i].index == tiles_b[i].index && tiles_a[i].base == tiles_b[i].base &&
               tiles_a[i].height == tiles_b[i].height && tiles_a[i].width == tiles_b[i].width;
    return same;
}

/* Each element may then replace the one that it is computed from, as in Vela's streams. */
static bool is_pointwise(const npuc_ethos_command *command)
{
    if (command->code != NPUC_ETHOS_OP_POOL)
        return command->code == NPUC_ETHOS_OP_ELEMENTWISE;
    const npuc_ethos_window *window = &command->kernel.window;
    return window->height == 1 && window->width == 1 && window->stride_y == 1 && window->stride_x == 1 &&
           window->pad_top == 0 && window->pad_left == 0 && window->upscale == NPUC_ETHOS_UPSCALE_NONE;
}

/* Blocks are read, computed and written in order, so a block may replace what only earlier blocks read. It
 * may not replace its own inputs, since some of its output may be stored before all of those are fetched.
 * This walks the blocks in order and marks what each writes. Returns a byte that is read too late, or -1. */
static int64_t overwritten_input(checker *c, const npuc_ethos_kernel *kernel, const checker_access *read,
                                 const checker_access *write)
{
    int64_t offset = -1, blocks = npuc_ethos_block_count(kernel);
    for (int64_t block = 0; block < blocks && offset < 0; block++) {
        npuc_ethos_box box = npuc_ethos_output_box(kernel, block);
        npuc_ethos_footprint reads, writes;
        npuc_ethos_footprint_of_box(write->map, box, &writes);
        npuc_ethos_footprint_of_box(read->map, npuc_ethos_input_box(kernel, read->map, box), &reads);
        c->work_left -= BLOCK_WORK;
        if (!can_afford(c, &writes) || !can_afford(c, &reads))
            break;
        npuc_ethos_set_assign(c->marks, &writes, true);
        offset = npuc_ethos_set_find(c->marks, &reads, true);
    }
    npuc_ethos_set_assign(c->marks, &write->footprint, false);
    return offset;
}

static void check_overlap(checker *c, const checker_operation *operation, const checker_access *write)
{
    for (int i = 0; i < operation->access_count; i++) {
        const checker_access *read = &operation->accesses[i];
        bool are_maps = read->map != NULL && write->map != NULL;
        if (read->is_write ||
            (are_maps && is_pointwise(&operation->command) && has_same_addresses(read->map, write->map)))
            continue;
        int64_t offset = checker_common_byte(c, &read->footprint, &write->footprint);
        if (offset >= 0 && are_maps)
            offset = overwritten_input(c, &operation->command.kernel, read, write);
        if (offset >= 0)
            checker_report(c, NPUC_ETHOS_RULE_OVERLAP, "%s overlaps %s at %s%s", write->name, read->name,
                           checker_place(write->footprint.region, offset).text,
                           are_maps ? ", which the same block or a later one reads" : "");
    }
}

void checker_check_memory(checker *c, checker_operation *operation)
{
    bool is_dma = operation->command.code == NPUC_ETHOS_OP_DMA_START;
    operation->access_count = 0;
    (is_dma ? list_dma_accesses : list_kernel_accesses)(c, operation);

    /* Writes come after the reads that they could hide. */
    for (int i = 0; i < operation->access_count; i++) {
        const checker_access *access = &operation->accesses[i];
        if (!access->is_write) {
            check_defined(c, access, is_dma);
        } else if (can_afford(c, &access->footprint)) {
            bool leaves_data = is_dma || access->map != NULL;
            check_overlap(c, operation, access);
            npuc_ethos_set_assign(c->defined[access->footprint.region], &access->footprint, leaves_data);
        }
    }
}
