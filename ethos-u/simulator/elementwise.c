#include <stdlib.h>

#include "base/checked.h"
#include "ethos-u/simulator/operations.h"

enum {
    LANES = NPUC_ETHOS_LANES
};

/* How ADD and SUB prepare one operand: a multiplication, and for at most one of them a rounding scale. */
typedef struct operand_scale {
    int32_t factor;
    bool is_rounded;
    npuc_ethos_scale scale;
} operand_scale;

typedef struct operation {
    const npuc_ethos_kernel *kernel;
    operand_scale a, b;
    npuc_ethos_scale output;
    bool is_narrow;
} operation;

static operand_scale plan_operand(const npuc_ethos_kernel *kernel, npuc_ethos_operand_scaling rounded_when,
                                  npuc_ethos_scale own)
{
    const npuc_ethos_operands *operands = &kernel->operands;
    if (operands->scaling == NPUC_ETHOS_SCALE_BOTH)
        return (operand_scale){.factor = (int32_t)own.multiplier};
    /* TensorFlow Lite's headroom. The operand with the larger scale is multiplied by exactly one half. */
    int headroom = kernel->ifm.element_bytes == 1 ? 20 : 15;
    if (operands->scaling != rounded_when)
        return (operand_scale){.factor = 1 << (headroom - 1)};
    return (operand_scale){
        1 << headroom, true, {operands->scale_a.multiplier, operands->scale_a.shift + headroom}};
}

static int64_t scale_operand(const operand_scale *operand, int64_t value)
{
    value *= operand->factor;
    return operand->is_rounded ? npuc_ethos_scale_value(value, operand->scale, NPUC_ETHOS_ROUND_DOUBLE)
                               : value;
}

static bool operand_is_narrow(const operand_scale *operand, int64_t largest)
{
    return !operand->is_rounded || npuc_ethos_is_narrow(largest * operand->factor, operand->scale);
}

static operation plan_operation(const npuc_ethos_kernel *kernel)
{
    const npuc_ethos_operands *operands = &kernel->operands;
    operation op = {.kernel = kernel, .output = {1, 0}};
    bool adds = kernel->mode == NPUC_ETHOS_ADD || kernel->mode == NPUC_ETHOS_SUB;
    if (adds) {
        op.a = plan_operand(kernel, NPUC_ETHOS_SCALE_A, operands->scale_a);
        op.b = plan_operand(kernel, NPUC_ETHOS_SCALE_B, operands->scale_b);
    }
    if (adds || kernel->mode == NPUC_ETHOS_MUL || kernel->mode == NPUC_ETHOS_ABS)
        op.output = kernel->global_scale;
    if (kernel->ifm.element_bytes == 4) {
        op.output.multiplier = 1; /* Only the shift applies to 32-bit inputs. */
        return op;
    }
    if (kernel->mode > NPUC_ETHOS_MAX)
        return op;

    int64_t a = npuc_ethos_largest_input(operands->swapped ? &kernel->ifm2 : &kernel->ifm);
    int64_t b = npuc_ethos_largest_input(operands->swapped ? &kernel->ifm : &kernel->ifm2);
    int64_t largest = adds ? scale_operand(&op.a, a) + scale_operand(&op.b, b) : a * b;
    op.is_narrow = operand_is_narrow(&op.a, a) && operand_is_narrow(&op.b, b) &&
                   npuc_ethos_is_narrow(largest, op.output);
    return op;
}

static void load_second_operand(npuc_ethos_patch *patch, int channel, int32_t *values)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    int count = patch->pixel_count * LANES;
    if (!kernel->reads_ifm2) {
        int32_t scalar = kernel->operands.scalar - kernel->ifm2.zero_point;
        for (int i = 0; i < count; i++)
            values[i] = scalar;
    } else if (kernel->operands.broadcast_depth) {
        npuc_ethos_patch_load_values(patch, &kernel->ifm2, patch->ifm2_addresses, 0, values);
        for (int first = 0; first < count; first += LANES)
            for (int lane = 1; lane < LANES; lane++)
                values[first + lane] = values[first];
    } else {
        npuc_ethos_patch_load_values(patch, &kernel->ifm2, patch->ifm2_addresses, channel, values);
    }
}

static void scale_narrow_operand(const npuc_ethos_patch *patch, const operand_scale *operand, int32_t *values)
{
    int32_t factor = operand->factor;
    for (int pixel = 0, count = patch->pixel_count; pixel < count; pixel++)
        for (int lane = 0; lane < LANES; lane++)
            values[pixel * LANES + lane] *= factor;
    if (operand->is_rounded) {
        npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(0, operand->scale);
        npuc_ethos_output_stage stage = {NPUC_ETHOS_ROUND_DOUBLE, INT32_MIN, INT32_MAX, 0};
        patch->routines->scale(values, patch->pixel_count, &scales, &stage);
    }
}

/* Inlined with a constant mode, the loop has no branch. */
static inline void combine(npuc_ethos_elementwise_mode mode, int32_t *restrict a, const int32_t *restrict b,
                           int pixel_count)
{
    for (int i = 0; i < pixel_count * LANES; i++) {
        if (mode == NPUC_ETHOS_MUL)
            a[i] *= b[i];
        else if (mode == NPUC_ETHOS_ADD)
            a[i] += b[i];
        else if (mode == NPUC_ETHOS_SUB)
            a[i] -= b[i];
        else
            a[i] = (a[i] < b[i]) == (mode == NPUC_ETHOS_MIN) ? a[i] : b[i];
    }
}

static void compute_narrow(npuc_ethos_patch *patch, const operation *op)
{
    int32_t *a = patch->values, *b = patch->second_values;
    int mode = op->kernel->mode;
    if (mode == NPUC_ETHOS_ADD || mode == NPUC_ETHOS_SUB) {
        scale_narrow_operand(patch, &op->a, a);
        scale_narrow_operand(patch, &op->b, b);
    }
    if (mode == NPUC_ETHOS_MUL)
        combine(NPUC_ETHOS_MUL, a, b, patch->pixel_count);
    else if (mode == NPUC_ETHOS_ADD)
        combine(NPUC_ETHOS_ADD, a, b, patch->pixel_count);
    else if (mode == NPUC_ETHOS_SUB)
        combine(NPUC_ETHOS_SUB, a, b, patch->pixel_count);
    else
        combine(mode == NPUC_ETHOS_MIN ? NPUC_ETHOS_MIN : NPUC_ETHOS_MAX, a, b, patch->pixel_count);
}

/* What goes to the output stage. A shift count must be from 0 to 31. */
static int64_t compute_one(const operation *op, int64_t a, int64_t b)
{
    const npuc_ethos_kernel *kernel = op->kernel;
    switch ((npuc_ethos_elementwise_mode)kernel->mode) {
    case NPUC_ETHOS_MUL:
        return a * b;
    case NPUC_ETHOS_ADD:
        return scale_operand(&op->a, a) + scale_operand(&op->b, b);
    case NPUC_ETHOS_SUB:
        return scale_operand(&op->a, a) - scale_operand(&op->b, b);
    case NPUC_ETHOS_MIN:
        return npuc_min(a, b);
    case NPUC_ETHOS_MAX:
        return npuc_max(a, b);
    case NPUC_ETHOS_LRELU:
        return a < 0 ? npuc_ethos_scale_value(a, kernel->global_scale, kernel->rounding) : a;
    case NPUC_ETHOS_ABS:
        return llabs(a);
    case NPUC_ETHOS_CLZ:
        return a == 0 ? 32 : __builtin_clz((uint32_t)a);
    case NPUC_ETHOS_SHR:
        return npuc_ethos_scale_value(a, (npuc_ethos_scale){1, (int)b}, kernel->rounding);
    case NPUC_ETHOS_SHL:
        break;
    }
    return a * ((int64_t)1 << b);
}

/* Softmax shows that a product saturates, and that a sum of 33 bits survives if it is then shifted right. */
static bool overflows(const operation *op, int64_t result)
{
    int64_t shifted = result >> op->output.shift;
    return op->kernel->mode != NPUC_ETHOS_MUL && shifted != (int32_t)shifted;
}

static npuc_status compute_wide(npuc_ethos_patch *patch, const operation *op, int channel, npuc_error *err)
{
    int mode = op->kernel->mode, live_lanes = npuc_ethos_live_lanes(&op->kernel->ofm, channel);
    bool shifts = mode == NPUC_ETHOS_SHR || mode == NPUC_ETHOS_SHL;
    for (int first = 0; first < patch->pixel_count * LANES; first += LANES)
        for (int at = first; at < first + live_lanes; at++) {
            int32_t a = patch->values[at], b = op->kernel->operands.is_binary ? patch->second_values[at] : 0;
            if (shifts && (b < 0 || b > 31))
                return npuc_fail(err, NPUC_UNSUPPORTED,
                                 "the result of a shift by %d is unknown without hardware", b);
            int64_t result = compute_one(op, a, b);
            if (overflows(op, result))
                return npuc_fail(err, NPUC_UNSUPPORTED,
                                 "%s of %d and %d overflows 32 bits; the result is unknown without hardware",
                                 npuc_ethos_mode_name(NPUC_ETHOS_OP_ELEMENTWISE, (uint32_t)mode), a, b);
            patch->wide_values[at] = result;
        }
    return NPUC_OK;
}

npuc_status npuc_ethos_elementwise(npuc_ethos_patch *patch, npuc_error *err)
{
    const npuc_ethos_kernel *kernel = patch->kernel;
    operation op = plan_operation(kernel);
    npuc_ethos_lane_scales scales = npuc_ethos_uniform_scales(0, op.output);
    int32_t *from_ifm = kernel->operands.swapped ? patch->second_values : patch->values;
    int32_t *from_ifm2 = kernel->operands.swapped ? patch->values : patch->second_values;

    for (int channel = 0; channel < kernel->ofm.depth; channel += LANES) {
        npuc_ethos_patch_load_values(patch, &kernel->ifm, patch->ifm_addresses, channel, from_ifm);
        if (kernel->operands.is_binary)
            load_second_operand(patch, channel, from_ifm2);
        if (op.is_narrow) {
            compute_narrow(patch, &op);
            NPUC_TRY(npuc_ethos_finish_narrow(patch, channel, &scales, err));
        } else {
            NPUC_TRY(compute_wide(patch, &op, channel, err));
            NPUC_TRY(npuc_ethos_finish_wide(patch, channel, &scales, err));
        }
    }
    return NPUC_OK;
}
