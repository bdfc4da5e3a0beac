/* Runs prepared steps. Their addresses have all been checked, so nothing here checks one. */
#include <string.h>

#include "ethos-u/simulator/operations.h"
#include "ethos-u/simulator/program.h"

static npuc_bytes bytes_of(const npuc_ethos_patch *patch, npuc_ethos_range range)
{
    if (range.size == 0)
        return (npuc_bytes){0};
    return (npuc_bytes){patch->readable[range.region].data + range.offset, (size_t)range.size};
}

static void run_dma(const npuc_ethos_config *config, npuc_ethos_patch *patch, const npuc_ethos_dma *dma)
{
    const npuc_ethos_range *to = &dma->destination;
    uint8_t *destination = dma->to_shram ? patch->tables + (to->offset - npuc_ethos_table_address(config))
                                         : patch->writable[to->region] + to->offset;
    memmove(destination, patch->readable[dma->source.region].data + dma->source.offset, (size_t)to->size);
}

static void save_inputs(const npuc_ethos_patch *patch, const npuc_ethos_step *step, uint8_t *to)
{
    for (size_t i = 0; i < NPUC_COUNT(step->saved); i++) {
        npuc_bytes input = bytes_of(patch, step->saved[i]);
        if (input.size > 0)
            memcpy(to, input.data, input.size);
        to += input.size;
    }
}

static npuc_status run_patches(npuc_ethos_patch *patch, const npuc_ethos_step *step,
                               const npuc_ethos_filter *filter, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = &step->command.kernel;
    patch->kernel = kernel;
    for (int y = 0; y < kernel->ofm.height; y += step->plan.height)
        for (int x = 0; x < kernel->ofm.width; x += step->plan.width) {
            npuc_ethos_patch_locate(patch, &step->plan, y, x);
            if (kernel->code == NPUC_ETHOS_OP_ELEMENTWISE)
                NPUC_TRY(npuc_ethos_elementwise(patch, err));
            else if (kernel->code == NPUC_ETHOS_OP_POOL)
                NPUC_TRY(npuc_ethos_pool(patch, err));
            else
                NPUC_TRY(npuc_ethos_convolve(patch, filter, err));
        }
    return NPUC_OK;
}

static npuc_status run_kernel(const npuc_ethos_config *config, npuc_ethos_patch *patch,
                              const npuc_ethos_step *step, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = &step->command.kernel;
    if (!npuc_ethos_has_weights(kernel->code) || step->filter.weights != NULL)
        return run_patches(patch, step, &step->filter, err);

    npuc_ethos_filter_source source = {0};
    for (int core = 0; core < kernel->cores; core++) {
        source.weights[core] = bytes_of(patch, kernel->weights[core]);
        source.scales[core] = bytes_of(patch, kernel->scales[core]);
    }
    npuc_arena arena = {0};
    npuc_ethos_filter filter;
    npuc_status status = npuc_ethos_filter_build(&arena, config, kernel, &source, &filter, err);
    if (status == NPUC_OK)
        status = run_patches(patch, step, &filter, err);
    npuc_arena_release(&arena);
    return status;
}

size_t npuc_ethos_simulator_scratch_bytes(const npuc_ethos_simulator *simulator)
{
    return npuc_ethos_patch_bytes(&simulator->largest_plan) + simulator->saved_bytes;
}

npuc_status npuc_ethos_simulator_run(const npuc_ethos_simulator *simulator,
                                     uint8_t *const regions[NPUC_ETHOS_REGION_COUNT], void *scratch,
                                     npuc_error *err)
{
    npuc_ethos_patch *patch = npuc_ethos_patch_place(&simulator->largest_plan, scratch);
    patch->routines = simulator->routines;
    patch->writable = regions;
    for (int i = 0; i < NPUC_ETHOS_REGION_COUNT; i++)
        patch->readable[i] =
            (npuc_bytes){i == 0 ? simulator->constants : regions[i], simulator->region_bytes[i]};
    uint8_t *saved = (uint8_t *)scratch + npuc_ethos_patch_bytes(&simulator->largest_plan);
    patch->readable[NPUC_ETHOS_SAVED_REGION] = (npuc_bytes){saved, simulator->saved_bytes};

    for (const npuc_ethos_step *step = simulator->first_step; step != NULL; step = step->next) {
        save_inputs(patch, step, saved);
        if (step->command.code == NPUC_ETHOS_OP_DMA_START)
            run_dma(simulator->config, patch, &step->command.dma);
        else if (run_kernel(simulator->config, patch, step, err) != NPUC_OK)
            return npuc_ethos_error_at(err, step->command.word, step->command.code);
    }
    return NPUC_OK;
}
