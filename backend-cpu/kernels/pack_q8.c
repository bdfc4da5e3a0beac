/* Packs the right operand of a product of two activations, which gemm_q8 then takes for its weights. */
#include "backend-cpu/kernels/vector.h"

typedef npuc_pack_q8_params parameters;

/* Four inputs of each of 16 columns, as int8. Inputs past the last are 0, and columns past it anything. */
INLINE u32x16 load_quad(const parameters *p, const uint8_t *columns, int32_t column_count, int32_t input)
{
    int32_t count = lesser(p->inputs - input, NPUC_DEPTH_BYTES);
    if (count <= 0)
        return 0;
    u32x16 quad = 0;
    if (p->output_stride == 1) {
        u8x16 rows[NPUC_DEPTH_BYTES];
        UNROLLED_FOR (int32_t i = 0; i < NPUC_DEPTH_BYTES; i++)
            rows[i] = LOAD(u8x16, columns + (size_t)(input + lesser(i, count - 1)) * p->input_stride);
        quad = interleave_bytes(rows);
    } else {
        UNROLLED_FOR (int32_t i = 0; i < NPUC_LANES; i++)
            quad[i] = LOAD(lane, columns + (size_t)lesser(i, column_count - 1) * p->output_stride + input);
    }
    return (quad ^ (p->is_signed ? 0 : 0x80808080)) & UINT32_MAX >> 8 * (NPUC_DEPTH_BYTES - count);
}

/* Returns the sum of each column. */
INLINE u32x16 pack_vector(const parameters *p, const uint8_t *columns, int32_t column_count, uint8_t *to)
{
    size_t depth = (size_t)npuc_q8_dot_depth(p->tile.dot), step_bytes = p->tile.vectors * NPUC_LANES * depth;
    u32x16 sums = 0;
    ROLLED_FOR (size_t input = 0; input < p->steps * depth; input += NPUC_DEPTH_BYTES) {
        u32x16 quad = load_quad(p, columns, column_count, (int32_t)input);
        uint8_t *step = to + input / depth * step_bytes + input % depth;
        if (depth == NPUC_DEPTH_BYTES)
            STORE(u32x16, step, quad);
        else
            UNROLLED_FOR (size_t i = 0; i < NPUC_LANES; i++)
                STORE(lane, step + i * depth, quad[i]);
        sums = dot_unsigned(sums, 0x01010101, quad);
    }
    return sums;
}

npuc_kernel npuc_kernel_pack_q8;

void npuc_kernel_pack_q8(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    const parameters *p = params;
    npuc_pack_q8_numbers numbers = LOAD(npuc_pack_q8_numbers, args[NPUC_PACK_NUMBERS]);
    int32_t zero_point = load_byte(args[NPUC_PACK_ZERO_POINT], p->is_signed) - (p->is_signed ? 0 : 128);
    uint32_t vectors = (uint32_t)p->tile.vectors, group_vectors = (uint32_t)p->blocks * vectors;
    size_t vector_bytes = (size_t)NPUC_LANES * npuc_q8_dot_depth(p->tile.dot);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        int32_t first = lesser((int32_t)(item % group_vectors) * NPUC_LANES, p->outputs - 1);
        const uint8_t *columns = (const uint8_t *)args[NPUC_PACK_INPUT] +
                                 npuc_q8_group_start(&p->groups, item / group_vectors) +
                                 (size_t)first * p->output_stride;
        size_t first_vector = (size_t)(item / vectors) * p->steps * vectors + item % vectors;
        u32x16 sums = pack_vector(p, columns, p->outputs - first,
                                  (uint8_t *)args[NPUC_PACK_WEIGHTS] + first_vector * vector_bytes);

        npuc_q8_channels *channels = (npuc_q8_channels *)args[NPUC_PACK_CHANNELS] + item;
        STORE(u32x16, channels->offsets, sums * (uint32_t)numbers.offset_factor);
        STORE(f32x16, channels->multipliers, numbers.multiplier);
        STORE(i16x32, channels->weight_zero_points, (int16_t)zero_point);
    }
}
