/* Turns a stream into steps, and settles everything that does not depend on the data. */
#include <stdlib.h>
#include <string.h>

#include "ethos-u/footprint.h"
#include "ethos-u/simulator/admit.h"
#include "ethos-u/simulator/copies.h"
#include "ethos-u/simulator/program.h"

enum {
    /* The stripes of one layer share a filter, and lie close together in the stream. */
    REMEMBERED_FILTERS = 512
};

typedef struct preparation {
    npuc_ethos_simulator *simulator;
    npuc_ethos_step **link;
    npuc_ethos_decoder decoder;
    npuc_ethos_copies copies;
    bool table_is_loaded[NPUC_ETHOS_TABLE_BYTES];
    struct {
        npuc_ethos_filter_source source;
        const npuc_ethos_step *step;
    } filters[REMEMBERED_FILTERS];
    size_t filters_built;
} preparation;

static bool find_constant(const preparation *state, npuc_ethos_range range, npuc_bytes *out_bytes)
{
    if (range.size == 0)
        return true;
    int64_t origin = npuc_ethos_copies_origin(&state->copies, range);
    if (origin >= 0)
        *out_bytes = (npuc_bytes){state->simulator->constants + origin, (size_t)range.size};
    return origin >= 0;
}

static npuc_status prepare_filter(preparation *state, npuc_ethos_step *step, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = &step->command.kernel;
    npuc_ethos_filter_source source = {0};
    for (int core = 0; core < kernel->cores; core++)
        if (!find_constant(state, kernel->weights[core], &source.weights[core]) ||
            !find_constant(state, kernel->scales[core], &source.scales[core]))
            return NPUC_OK;

    for (size_t i = 0; i < state->filters_built && i < REMEMBERED_FILTERS; i++)
        if (memcmp(&state->filters[i].source, &source, sizeof source) == 0 &&
            npuc_ethos_filter_fits_both(&state->filters[i].step->command.kernel, kernel)) {
            step->filter = state->filters[i].step->filter;
            return NPUC_OK;
        }
    size_t slot = state->filters_built++ % REMEMBERED_FILTERS;
    state->filters[slot].source = source;
    state->filters[slot].step = step;
    npuc_ethos_simulator *simulator = state->simulator;
    return npuc_ethos_filter_build(&simulator->arena, simulator->config, kernel, &source, &step->filter, err);
}

static npuc_status track_tables(preparation *state, const npuc_ethos_activation *activation, npuc_error *err)
{
    bool shares_banks = npuc_ethos_shares_table_banks(state->simulator->config);
    if (activation->function != NPUC_ETHOS_FUNCTION_TABLE) {
        if (shares_banks)
            memset(state->table_is_loaded, false, sizeof state->table_is_loaded);
        return NPUC_OK;
    }
    const bool *loaded = state->table_is_loaded + activation->table_slot * NPUC_ETHOS_TABLE_SLOT_BYTES;
    if (memchr(loaded, false, (size_t)activation->table_bytes) != NULL)
        return npuc_fail(
            err, NPUC_BAD_STREAM, "the table in slot %d was not loaded%s", activation->table_slot,
            shares_banks ? " after the last operation without a table, which overwrites it" : "");
    return NPUC_OK;
}

static void grow(size_t *size, size_t least)
{
    if (*size < least)
        *size = least;
}

/* The hardware has read an input by the time that it overwrites it, if the stream passes the checker. Patches
 * run in another order than its blocks, so they read a copy. Moves the map to `at` in the saved region, and
 * returns what must be copied there. */
static npuc_ethos_range save_if_overwritten(npuc_ethos_feature_map *input, const npuc_ethos_feature_map *ofm,
                                            int64_t at)
{
    npuc_ethos_footprint read, written;
    npuc_ethos_footprint_of_map(input, &read);
    npuc_ethos_footprint_of_map(ofm, &written);
    if (!npuc_ethos_footprints_overlap(&read, &written))
        return (npuc_ethos_range){0};
    input->region = NPUC_ETHOS_SAVED_REGION;
    for (size_t tile = 0; tile < NPUC_COUNT(input->base); tile++)
        input->base[tile] += at - read.begin;
    return (npuc_ethos_range){read.region, read.begin, read.end - read.begin};
}

static npuc_status prepare_kernel(preparation *state, npuc_ethos_step *step, npuc_error *err)
{
    npuc_ethos_simulator *simulator = state->simulator;
    npuc_ethos_kernel *kernel = &step->command.kernel;
    NPUC_TRY(npuc_ethos_admit_kernel(simulator->config, simulator->region_bytes, kernel, err));
    NPUC_TRY(track_tables(state, &kernel->activation, err));
    if (npuc_ethos_has_weights(kernel->code))
        NPUC_TRY(prepare_filter(state, step, err));
    npuc_ethos_copies_note_output(&state->copies, &kernel->ofm);

    step->saved[0] = save_if_overwritten(&kernel->ifm, &kernel->ofm, 0);
    if (kernel->reads_ifm2)
        step->saved[1] = save_if_overwritten(&kernel->ifm2, &kernel->ofm, step->saved[0].size);
    grow(&simulator->saved_bytes, (size_t)(step->saved[0].size + step->saved[1].size));

    step->plan = npuc_ethos_plan_patches(kernel);
    grow(&simulator->largest_plan.input_pixels, step->plan.input_pixels);
    grow(&simulator->largest_plan.input_values, step->plan.input_values);
    grow(&simulator->largest_plan.terms, step->plan.terms);
    return NPUC_OK;
}

static npuc_status prepare_dma(preparation *state, const npuc_ethos_dma *dma, npuc_error *err)
{
    const npuc_ethos_config *config = state->simulator->config;
    NPUC_TRY(npuc_ethos_admit_dma(config, state->simulator->region_bytes, dma, err));
    if (dma->to_shram)
        memset(state->table_is_loaded + (dma->destination.offset - npuc_ethos_table_address(config)), true,
               (size_t)dma->destination.size);
    else
        npuc_ethos_copies_note_dma(&state->copies, dma);
    return NPUC_OK;
}

static npuc_status add_step(preparation *state, const npuc_ethos_command *command, npuc_error *err)
{
    npuc_ethos_step *step = NPUC_NEW(&state->simulator->arena, npuc_ethos_step, 1);
    if (step == NULL)
        return npuc_out_of_memory(err);
    step->command = *command;
    *state->link = step;
    state->link = &step->next;
    return command->code == NPUC_ETHOS_OP_DMA_START ? prepare_dma(state, &command->dma, err)
                                                    : prepare_kernel(state, step, err);
}

static npuc_status prepare_steps(preparation *state, npuc_error *err)
{
    for (;;) {
        npuc_ethos_command command;
        NPUC_TRY(npuc_ethos_decode_next(&state->decoder, &command, err));
        if (command.code == NPUC_ETHOS_OP_STOP)
            return NPUC_OK;
        bool moves_data = npuc_ethos_is_kernel(command.code) || command.code == NPUC_ETHOS_OP_DMA_START;
        if (moves_data && add_step(state, &command, err) != NPUC_OK)
            return npuc_ethos_error_at(err, command.word, command.code);
    }
}

static npuc_status prepare(npuc_ethos_simulator *simulator, const npuc_ethos_stream *stream, npuc_error *err)
{
    preparation *state = calloc(1, sizeof *state);
    if (state == NULL)
        return npuc_out_of_memory(err);
    state->simulator = simulator;
    state->link = &simulator->first_step;
    npuc_ethos_decoder_start(&state->decoder, stream);
    npuc_status status = prepare_steps(state, err);
    free(state);
    return status;
}

npuc_status npuc_ethos_simulator_create(const npuc_ethos_simulator_setup *setup,
                                        npuc_ethos_simulator **out_simulator, npuc_error *err)
{
    npuc_ethos_simulator *simulator = calloc(1, sizeof *simulator);
    if (simulator == NULL)
        return npuc_out_of_memory(err);
    simulator->config = setup->stream.config;
    simulator->routines = setup->portable ? &npuc_ethos_portable_routines : npuc_ethos_host_routines();
    simulator->constants = setup->constants.data;
    memcpy(simulator->region_bytes, setup->region_bytes, sizeof simulator->region_bytes);
    simulator->region_bytes[0] = setup->constants.size;

    npuc_status status = prepare(simulator, &setup->stream, err);
    if (status == NPUC_OK)
        *out_simulator = simulator;
    else
        npuc_ethos_simulator_destroy(simulator);
    return status;
}

void npuc_ethos_simulator_destroy(npuc_ethos_simulator *simulator)
{
    if (simulator != NULL)
        npuc_arena_release(&simulator->arena);
    free(simulator);
}
