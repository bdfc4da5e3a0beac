#include "base/checked.h"
#include "ethos-u/simulator/operations.h"

enum {
    LANES = NPUC_ETHOS_LANES
};

static npuc_ethos_output_stage output_stage(const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_activation *activation = &kernel->activation;
    /* A 32-bit result gets neither the zero point nor the clamp, whatever their registers hold. */
    if (kernel->ofm.element_bytes == 4 && activation->function == NPUC_ETHOS_FUNCTION_NONE)
        return (npuc_ethos_output_stage){kernel->rounding, INT32_MIN, INT32_MAX, 0};

    int64_t lowest = npuc_ethos_type_min(activation->index_bytes, activation->index_is_signed);
    int64_t highest = npuc_ethos_type_max(activation->index_bytes, activation->index_is_signed);
    int32_t zero_point = kernel->ofm.zero_point;
    return (npuc_ethos_output_stage){
        .rounding = kernel->rounding,
        .min = (int32_t)npuc_clamp(activation->min, lowest, highest) - zero_point,
        .max = (int32_t)npuc_clamp(activation->max, lowest, highest) - zero_point,
        .zero_point = zero_point,
    };
}

static void look_up(npuc_ethos_patch *patch, const uint8_t *table, int live_lanes)
{
    int first = patch->kernel->activation.index_is_signed ? INT8_MIN : 0;
    bool has_words = patch->kernel->ofm.element_bytes == 4;
    for (int pixel = 0; pixel < patch->pixel_count; pixel++) {
        int32_t *values = patch->values + pixel * LANES;
        for (int lane = 0; lane < live_lanes; lane++) {
            int index = values[lane] - first;
            values[lane] = has_words ? (int32_t)npuc_load_u32(table + 4 * index) : table[index];
        }
    }
}

/* A 16-bit table has a base and a slope for each 128 inputs. */
static npuc_status interpolate(npuc_ethos_patch *patch, const uint8_t *table, int live_lanes, npuc_error *err)
{
    for (int pixel = 0; pixel < patch->pixel_count; pixel++) {
        int32_t *values = patch->values + pixel * LANES;
        for (int lane = 0; lane < live_lanes; lane++) {
            int position = values[lane] - INT16_MIN;
            const uint8_t *entry = table + 4 * (position >> 7);
            int base = (int16_t)npuc_load_u16(entry), slope = (int16_t)npuc_load_u16(entry + 2);
            values[lane] = base + ((slope * (position & 127) + 64) >> 7);
            if (values[lane] != (int16_t)values[lane])
                return npuc_fail(err, NPUC_UNSUPPORTED,
                                 "table entry %d overflows 16 bits; the result is unknown without hardware",
                                 position >> 7);
        }
    }
    return NPUC_OK;
}

static npuc_status activate_and_store(npuc_ethos_patch *patch, int channel, npuc_error *err)
{
    const npuc_ethos_activation *activation = &patch->kernel->activation;
    if (activation->function == NPUC_ETHOS_FUNCTION_TABLE) {
        const uint8_t *table = patch->tables + activation->table_slot * NPUC_ETHOS_TABLE_SLOT_BYTES;
        int live_lanes = npuc_ethos_live_lanes(&patch->kernel->ofm, channel);
        if (activation->index_bytes == 1)
            look_up(patch, table, live_lanes);
        else
            NPUC_TRY(interpolate(patch, table, live_lanes, err));
    }
    npuc_ethos_patch_store(patch, channel);
    return NPUC_OK;
}

npuc_status npuc_ethos_finish_narrow(npuc_ethos_patch *patch, int channel,
                                     const npuc_ethos_lane_scales *scales, npuc_error *err)
{
    npuc_ethos_output_stage stage = output_stage(patch->kernel);
    patch->routines->scale(patch->values, patch->pixel_count, scales, &stage);
    return activate_and_store(patch, channel, err);
}

npuc_status npuc_ethos_finish_wide(npuc_ethos_patch *patch, int channel, const npuc_ethos_lane_scales *scales,
                                   npuc_error *err)
{
    npuc_ethos_output_stage stage = output_stage(patch->kernel);
    for (int lane = 0; lane < npuc_ethos_live_lanes(&patch->kernel->ofm, channel); lane++) {
        npuc_ethos_scale scale = {scales->multiplier[lane], (int)scales->shift[lane]};
        for (int at = lane; at < patch->pixel_count * LANES; at += LANES) {
            int32_t scaled =
                npuc_ethos_scale_value(patch->wide_values[at] + scales->bias[lane], scale, stage.rounding);
            patch->values[at] = (int32_t)npuc_clamp(scaled, stage.min, stage.max) + stage.zero_point;
        }
    }
    return activate_and_store(patch, channel, err);
}
