#include "backend-npu/hazards.h"

#include "ethos-u/footprint.h"

static bool ranges_overlap(npuc_ethos_range a, npuc_ethos_range b)
{
    return a.region == b.region && a.size > 0 && b.size > 0 && a.offset < b.offset + b.size &&
           b.offset < a.offset + a.size;
}

static bool map_overlaps(const npuc_ethos_feature_map *map, const npuc_ethos_footprint *bytes)
{
    if (map->region != bytes->region)
        return false;
    npuc_ethos_footprint whole;
    npuc_ethos_footprint_of_map(map, &whole);
    return npuc_ethos_footprints_overlap(&whole, bytes);
}

static bool conflicts_in_shram(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                               npuc_ethos_range written)
{
    if (!npuc_ethos_uses_table(kernel))
        return npuc_ethos_shares_table_banks(config);
    const npuc_ethos_activation *activation = &kernel->activation;
    return ranges_overlap(
        written, (npuc_ethos_range){written.region, activation->table_address, activation->table_bytes});
}

bool npuc_npu_conflicts(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                        const npuc_ethos_dma *dma)
{
    npuc_ethos_footprint bytes;
    npuc_ethos_footprint_of_range(dma->source, &bytes);
    if (map_overlaps(&kernel->ofm, &bytes))
        return true;
    if (dma->to_shram)
        return conflicts_in_shram(config, kernel, dma->destination);
    for (int core = 0; core < kernel->cores; core++) {
        if (ranges_overlap(kernel->weights[core], dma->destination) ||
            ranges_overlap(kernel->scales[core], dma->destination))
            return true;
    }
    npuc_ethos_footprint_of_range(dma->destination, &bytes);
    return map_overlaps(&kernel->ifm, &bytes) || map_overlaps(&kernel->ofm, &bytes) ||
           (kernel->reads_ifm2 && map_overlaps(&kernel->ifm2, &bytes));
}

/* SHRAM counts as a region of its own. */
static npuc_ethos_range written_by(const npuc_ethos_dma *dma)
{
    npuc_ethos_range range = dma->destination;
    range.region = dma->to_shram ? NPUC_ETHOS_REGION_COUNT : range.region;
    return range;
}

bool npuc_npu_dmas_conflict(const npuc_ethos_dma *a, const npuc_ethos_dma *b)
{
    return ranges_overlap(written_by(a), written_by(b)) || ranges_overlap(written_by(a), b->source) ||
           ranges_overlap(a->source, written_by(b));
}

/* If job i, from the first, reads what block j, from the last, writes, BLOCKDEP may be at most i + j. Lowers
 * `limit` to the least such sum. */
static int limit_for_input(const npuc_ethos_kernel *kernel, const npuc_ethos_feature_map *input,
                           const npuc_ethos_kernel *previous, int limit)
{
    if (input->region != previous->ofm.region)
        return limit;
    npuc_ethos_footprint reads[NPUC_ETHOS_MAX_BLOCKDEP], writes;
    int64_t jobs = npuc_ethos_block_count(kernel) * npuc_ethos_jobs_per_block(kernel);
    int64_t blocks = npuc_ethos_block_count(previous);
    for (int back = 0; back < limit && back < blocks; back++) {
        npuc_ethos_footprint_of_box(&previous->ofm, npuc_ethos_output_box(previous, blocks - 1 - back),
                                    &writes);
        for (int job = 0; back + job < limit && job < jobs; job++) {
            if (back == 0)
                npuc_ethos_footprint_of_box(input, npuc_ethos_job_box(kernel, input, job), &reads[job]);
            if (npuc_ethos_footprints_overlap(&reads[job], &writes))
                limit = back + job;
        }
    }
    return limit;
}

int npuc_npu_block_dependency(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel,
                              const npuc_ethos_kernel *previous)
{
    /* The operation's working memory would be the table that is still in use. */
    if (npuc_ethos_shares_table_banks(config) && npuc_ethos_uses_table(previous) &&
        !npuc_ethos_uses_table(kernel))
        return 0;
    int limit = limit_for_input(kernel, &kernel->ifm, previous, NPUC_ETHOS_MAX_BLOCKDEP);
    return kernel->reads_ifm2 ? limit_for_input(kernel, &kernel->ifm2, previous, limit) : limit;
}
