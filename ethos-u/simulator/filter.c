#include "ethos-u/simulator/filter.h"

#include <stdlib.h>

#include "base/checked.h"
#include "ethos-u/weight_codec.h"

enum {
    LANES = NPUC_ETHOS_LANES,
    INPUT_GROUP = NPUC_ETHOS_IFM_MICRO_DEPTH,
    SUBKERNEL_REACH = 8,
    /* The densest MLW code is a run of zeros whose length grows by eight with each bit. */
    MOST_WEIGHTS_PER_BYTE = 64,
};

/* The order in which one core reads its weights, and a walk through them. The core has every `cores`-th
 * output channel; `outputs` and `block_depth` count only those. */
typedef struct weight_walk {
    const npuc_ethos_window *window;
    int core, cores, outputs, block_depth, micro_depth;
    int inputs, input_block, input_group;
    bool depth_first;
    int subkernel_height, subkernel_width, tap_multiple;
    int terms_per_tap, term_count;

    const int16_t *next;
    int16_t *packed;
    int padding_bits; /* every weight that lies outside the tensor, or-ed together */
} weight_walk;

typedef struct interval {
    int begin, end;
} interval;

static interval piece(int begin, int size, int limit)
{
    return (interval){begin, (int)npuc_min(begin + size, limit)};
}

static weight_walk start_walk(const npuc_ethos_config *config, const npuc_ethos_kernel *kernel, int core)
{
    bool depthwise = kernel->code == NPUC_ETHOS_OP_DEPTHWISE, wide_input = kernel->ifm.element_bytes == 2;
    bool depth_first = !depthwise && !kernel->window.part_kernel_first;
    int part_kernel_multiple = wide_input && !depthwise ? 2 : 4;
    return (weight_walk){
        .window = &kernel->window,
        .core = core,
        .cores = kernel->cores,
        .outputs = (kernel->ofm.depth + kernel->cores - 1 - core) / kernel->cores,
        .block_depth = (kernel->block.depth + kernel->cores - 1 - core) / kernel->cores,
        .micro_depth = config->micro_block.depth,
        .inputs = depthwise ? 1 : kernel->ifm.depth,
        .input_block = depth_first && !wide_input ? 32 : 16,
        .input_group = depthwise ? 1 : INPUT_GROUP,
        .depth_first = depth_first,
        .subkernel_height = SUBKERNEL_REACH / kernel->window.dilation_y,
        .subkernel_width = SUBKERNEL_REACH / kernel->window.dilation_x,
        .tap_multiple = depth_first ? 1 : part_kernel_multiple,
        .terms_per_tap = npuc_ethos_terms_per_tap(kernel),
        .term_count = npuc_ethos_term_count(kernel),
    };
}

/* Padding included. */
static int64_t count_weights(const weight_walk *walk)
{
    int64_t taps = 0;
    for (int y = 0; y < walk->window->height; y += walk->subkernel_height)
        for (int x = 0; x < walk->window->width; x += walk->subkernel_width)
            taps += npuc_round_up(npuc_min(walk->subkernel_height, walk->window->height - y) *
                                      npuc_min(walk->subkernel_width, walk->window->width - x),
                                  walk->tap_multiple);
    int64_t outputs =
        walk->outputs / walk->block_depth * npuc_round_up(walk->block_depth, walk->micro_depth) +
        npuc_round_up(walk->outputs % walk->block_depth, walk->micro_depth);
    return outputs * taps *
           npuc_round_up(walk->inputs, walk->depth_first ? walk->input_block : walk->input_group);
}

/* One group of inputs for each output of a micro-block. A negative `tap` is padding. */
static void take_micro_block(weight_walk *walk, interval outputs, int tap, int first_input)
{
    const int16_t *from = walk->next;
    int real_inputs = tap < 0 ? 0 : (int)npuc_clamp(walk->inputs - first_input, 0, walk->input_group);
    for (int output = outputs.begin; output < outputs.begin + walk->micro_depth; output++) {
        int taken = output < outputs.end ? real_inputs : 0;
        if (taken > 0) {
            size_t channel = (size_t)output * walk->cores + walk->core;
            size_t term = (size_t)tap * walk->terms_per_tap + first_input;
            int16_t *to = walk->packed + (channel / LANES * walk->term_count + term / 2 * 2) * LANES +
                          channel % LANES * 2 + term % 2;
            /* A convolution's first term is even, and a depthwise group has just one. */
            for (int i = 0; i + 1 < taken; i += 2)
                npuc_store_u32(to + i * LANES, npuc_load_u32(from + i));
            if (taken % 2 != 0)
                to[(taken - 1) * LANES] = from[taken - 1];
        }
        for (int i = taken; i < walk->input_group; i++)
            walk->padding_bits |= from[i];
        from += walk->input_group;
    }
    walk->next = from;
}

/* Depth-first order takes a whole input block at each tap; the others take all taps for each input group. */
static void take_subkernel(weight_walk *walk, interval outputs, interval inputs, interval rows,
                           interval columns)
{
    int width = columns.end - columns.begin, taps = (rows.end - rows.begin) * width;
    int padded_taps = (int)npuc_round_up(taps, walk->tap_multiple);
    int inputs_per_tap = walk->depth_first ? walk->input_block : walk->input_group;
    for (int input = inputs.begin; input < inputs.end; input += inputs_per_tap)
        for (int output = outputs.begin; output < outputs.end; output += walk->micro_depth)
            for (int i = 0; i < padded_taps; i++) {
                int tap = i < taps
                              ? (rows.begin + i / width) * walk->window->width + columns.begin + i % width
                              : -1;
                for (int group = 0; group < inputs_per_tap; group += walk->input_group)
                    take_micro_block(walk, (interval){output, outputs.end}, tap, input + group);
            }
}

static void take_all(weight_walk *walk)
{
    const npuc_ethos_window *window = walk->window;
    for (int output = 0; output < walk->outputs; output += walk->block_depth)
        for (int input = 0; input < walk->inputs; input += walk->input_block)
            for (int y = 0; y < window->height; y += walk->subkernel_height)
                for (int x = 0; x < window->width; x += walk->subkernel_width)
                    take_subkernel(walk, piece(output, walk->block_depth, walk->outputs),
                                   piece(input, walk->input_block, walk->inputs),
                                   piece(y, walk->subkernel_height, window->height),
                                   piece(x, walk->subkernel_width, window->width));
}

static npuc_status unpack_core(weight_walk *walk, npuc_bytes stream, npuc_error *err)
{
    size_t wanted = (size_t)count_weights(walk), found = 0;
    int16_t *weights = malloc((wanted + 1) * sizeof *weights);
    if (weights == NULL)
        return npuc_out_of_memory(err);
    npuc_status status = npuc_ethos_weights_decode(stream, weights, wanted, &found, err);
    if (status == NPUC_OK && found == wanted) {
        walk->next = weights;
        take_all(walk);
        walk->next = NULL;
    }
    free(weights);
    NPUC_TRY(status);
    if (found != wanted)
        return npuc_fail(err, NPUC_BAD_STREAM, "the weight stream holds %zu weights; the operation needs %zu",
                         found, wanted);
    if (walk->padding_bits != 0)
        return npuc_fail(err, NPUC_BAD_STREAM,
                         "the weight stream has a non-zero weight where padding belongs");
    return NPUC_OK;
}

/* Done before anything is allocated, so that a short stream cannot ask for much memory. */
static npuc_status check_lengths(const weight_walk *walk, const npuc_ethos_filter_source *source,
                                 npuc_error *err)
{
    size_t weight_bytes = source->weights[walk->core].size, scale_bytes = source->scales[walk->core].size;
    if (count_weights(walk) > (int64_t)weight_bytes * MOST_WEIGHTS_PER_BYTE)
        return npuc_fail(err, NPUC_BAD_STREAM,
                         "%zu bytes cannot hold the %lld weights that the operation needs", weight_bytes,
                         (long long)count_weights(walk));
    if (scale_bytes < (size_t)walk->outputs * NPUC_ETHOS_SCALE_RECORD_BYTES)
        return npuc_fail(err, NPUC_BAD_STREAM, "%zu bytes cannot hold the scale records of %d channels",
                         scale_bytes, walk->outputs);
    return NPUC_OK;
}

typedef struct weight_sums {
    int64_t plain[LANES], magnitudes[LANES];
} weight_sums;

static weight_sums sum_brick(const int16_t *weights, int term_count)
{
    enum {
        TERMS_IN_32_BITS = 1 << 23
    };
    weight_sums sums = {0};
    for (int first = 0; first < term_count; first += TERMS_IN_32_BITS) {
        int32_t plain[2 * LANES] = {0}, magnitudes[2 * LANES] = {0};
        const int16_t *end = weights + npuc_min(TERMS_IN_32_BITS, term_count - first) * LANES;
        for (; weights < end; weights += 2 * LANES)
            for (int i = 0; i < 2 * LANES; i++) {
                plain[i] += weights[i];
                magnitudes[i] += abs(weights[i]);
            }
        for (int i = 0; i < 2 * LANES; i++) {
            sums.plain[i / 2] += plain[i];
            sums.magnitudes[i / 2] += magnitudes[i];
        }
    }
    return sums;
}

static npuc_status read_scales(npuc_arena *arena, const npuc_ethos_kernel *kernel,
                               const npuc_ethos_filter_source *source, npuc_ethos_filter *filter,
                               npuc_error *err)
{
    int depth = kernel->ofm.depth, term_count = npuc_ethos_term_count(kernel);
    npuc_ethos_lane_scales *scales = NPUC_NEW(arena, npuc_ethos_lane_scales, npuc_ceil_div(depth, LANES));
    int64_t *zero_point_sums = NPUC_NEW(arena, int64_t, depth);
    if (scales == NULL || zero_point_sums == NULL)
        return npuc_out_of_memory(err);
    filter->scales = scales;
    filter->zero_point_sums = zero_point_sums;
    filter->is_narrow = true;

    bool is_raw_output =
        kernel->ofm.element_bytes == 4 && kernel->activation.function == NPUC_ETHOS_FUNCTION_NONE;
    weight_sums sums = {0};
    for (int channel = 0; channel < depth; channel++) {
        int lane = channel % LANES;
        if (lane == 0)
            sums = sum_brick(filter->weights + (size_t)channel * term_count, term_count);
        const uint8_t *record = source->scales[channel % kernel->cores].data +
                                channel / kernel->cores * NPUC_ETHOS_SCALE_RECORD_BYTES;
        int64_t bias = (int8_t)record[4] * ((int64_t)1 << 32) + npuc_load_u32(record);
        npuc_ethos_scale scale = {npuc_load_u32(record + 5), record[9] & 0x3F};
        if (is_raw_output && !npuc_ethos_scale_is_shift(scale))
            return npuc_fail(err, NPUC_UNSUPPORTED,
                             "the effect of multiplier %u on a 32-bit OFM is unknown without hardware",
                             scale.multiplier);

        zero_point_sums[channel] = kernel->ifm.zero_point * sums.plain[lane];
        scales[channel / LANES].bias[lane] = bias - zero_point_sums[channel];
        scales[channel / LANES].multiplier[lane] = scale.multiplier;
        scales[channel / LANES].shift[lane] = (uint32_t)scale.shift;
        int64_t largest = sums.magnitudes[lane] * npuc_ethos_largest_input(&kernel->ifm) + llabs(bias);
        filter->is_narrow &= npuc_ethos_is_narrow(largest, scale);
    }
    return NPUC_OK;
}

npuc_status npuc_ethos_filter_build(npuc_arena *arena, const npuc_ethos_config *config,
                                    const npuc_ethos_kernel *kernel, const npuc_ethos_filter_source *source,
                                    npuc_ethos_filter *out_filter, npuc_error *err)
{
    for (int core = 0; core < kernel->cores; core++) {
        weight_walk walk = start_walk(config, kernel, core);
        NPUC_TRY(check_lengths(&walk, source, err));
    }
    /* The slack lets the weights start at a cache line, so that no vector load straddles two. */
    enum {
        LINE_BYTES = 64
    };
    size_t count = (size_t)npuc_round_up(kernel->ofm.depth, LANES) * npuc_ethos_term_count(kernel);
    int16_t *packed = NPUC_NEW(arena, int16_t, count + LINE_BYTES / 2);
    if (packed == NULL)
        return npuc_out_of_memory(err);
    packed += -(uintptr_t)packed % LINE_BYTES / 2;

    for (int core = 0; core < kernel->cores; core++) {
        weight_walk walk = start_walk(config, kernel, core);
        walk.packed = packed;
        NPUC_TRY(unpack_core(&walk, source->weights[core], err));
    }
    out_filter->weights = packed;
    return read_scales(arena, kernel, source, out_filter, err);
}

bool npuc_ethos_filter_fits_both(const npuc_ethos_kernel *a, const npuc_ethos_kernel *b)
{
    const npuc_ethos_window *v = &a->window, *w = &b->window;
    bool same_window = v->height == w->height && v->width == w->width && v->dilation_y == w->dilation_y &&
                       v->dilation_x == w->dilation_x && v->part_kernel_first == w->part_kernel_first;
    bool same_input = a->ifm.depth == b->ifm.depth && a->ifm.element_bytes == b->ifm.element_bytes &&
                      a->ifm.is_signed == b->ifm.is_signed && a->ifm.zero_point == b->ifm.zero_point;
    bool same_output = a->ofm.depth == b->ofm.depth && a->ofm.element_bytes == b->ofm.element_bytes &&
                       a->activation.function == b->activation.function;
    return a->code == b->code && a->cores == b->cores && a->block.depth == b->block.depth && same_window &&
           same_input && same_output;
}
