#include "ethos-u/simulator/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
/* Inlined with a constant pixel count and unrolled, a tile keeps its sums in registers. */
#define TILE AVX2 static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 6")

enum {
    LANES = NPUC_ETHOS_LANES,
    CONV_PIXELS = 6, /* Twelve sums, two weights, an input and a product fill the sixteen registers. */
    DEPTHWISE_PIXELS = 4,
};

TILE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

TILE void store(void *at, __m256i value)
{
    _mm256_storeu_si256(at, value);
}

TILE __m256i add_products(__m256i sums, __m256i inputs, __m256i weights)
{
    sums = _mm256_add_epi32(sums, _mm256_madd_epi16(inputs, weights));
    /* Without this fence compilers compute all the products first, and then spill them. */
    __asm__ volatile("" : "+x"(sums));
    return sums;
}

TILE void convolve_tile(const npuc_ethos_products *products, int first, int count, int32_t *out_sums)
{
    const int16_t *inputs[CONV_PIXELS], *weights = products->weights;
    __m256i low[CONV_PIXELS], high[CONV_PIXELS];
    UNROLLED for (int i = 0; i < count; i++)
    {
        inputs[i] = products->input + products->pixels[first + i];
        low[i] = high[i] = _mm256_setzero_si256();
    }
    const int32_t *end = products->terms + products->term_count;
    for (const int32_t *term = products->terms; term < end; term += 2, weights += 2 * LANES) {
        __m256i low_weights = load(weights), high_weights = load(weights + LANES);
        ptrdiff_t offset = *term;
        UNROLLED for (int i = 0; i < count; i++)
        {
            __m256i pair = _mm256_set1_epi32((int32_t)npuc_load_u32(inputs[i] + offset));
            low[i] = add_products(low[i], pair, low_weights);
            high[i] = add_products(high[i], pair, high_weights);
        }
    }
    UNROLLED for (int i = 0; i < count; i++)
    {
        store(out_sums + (first + i) * LANES, low[i]);
        store(out_sums + (first + i) * LANES + LANES / 2, high[i]);
    }
}

AVX2 static void convolve(const npuc_ethos_products *products, int32_t *out_sums)
{
    int pixel = 0;
    for (; pixel + CONV_PIXELS <= products->pixel_count; pixel += CONV_PIXELS)
        convolve_tile(products, pixel, CONV_PIXELS, out_sums);
    for (; pixel + 2 <= products->pixel_count; pixel += 2)
        convolve_tile(products, pixel, 2, out_sums);
    if (pixel < products->pixel_count)
        convolve_tile(products, pixel, 1, out_sums);
}

/* Unpacking works within 128-bit halves, so `low` sums lanes 0-3 and 8-11, and `high` the others. */
TILE void depthwise_tile(const npuc_ethos_products *products, int first, int count, int32_t *out_sums)
{
    const int16_t *inputs[DEPTHWISE_PIXELS], *weights = products->weights;
    __m256i low[DEPTHWISE_PIXELS], high[DEPTHWISE_PIXELS];
    UNROLLED for (int i = 0; i < count; i++)
    {
        inputs[i] = products->input + products->pixels[first + i];
        low[i] = high[i] = _mm256_setzero_si256();
    }
    const int32_t *end = products->terms + products->term_count;
    for (const int32_t *term = products->terms; term < end; term += 2, weights += 2 * LANES) {
        __m256i low_weights = _mm256_permute2x128_si256(load(weights), load(weights + LANES), 0x20);
        __m256i high_weights = _mm256_permute2x128_si256(load(weights), load(weights + LANES), 0x31);
        ptrdiff_t one_offset = term[0], other_offset = term[1];
        UNROLLED for (int i = 0; i < count; i++)
        {
            __m256i one = load(inputs[i] + one_offset), other = load(inputs[i] + other_offset);
            low[i] = add_products(low[i], _mm256_unpacklo_epi16(one, other), low_weights);
            high[i] = add_products(high[i], _mm256_unpackhi_epi16(one, other), high_weights);
        }
    }
    UNROLLED for (int i = 0; i < count; i++)
    {
        store(out_sums + (first + i) * LANES, _mm256_permute2x128_si256(low[i], high[i], 0x20));
        store(out_sums + (first + i) * LANES + LANES / 2, _mm256_permute2x128_si256(low[i], high[i], 0x31));
    }
}

AVX2 static void convolve_depthwise(const npuc_ethos_products *products, int32_t *out_sums)
{
    int pixel = 0;
    for (; pixel + DEPTHWISE_PIXELS <= products->pixel_count; pixel += DEPTHWISE_PIXELS)
        depthwise_tile(products, pixel, DEPTHWISE_PIXELS, out_sums);
    for (; pixel < products->pixel_count; pixel++)
        depthwise_tile(products, pixel, 1, out_sums);
}

/* The scales of every second lane, widened to 64 bits. */
typedef struct quad_scale {
    __m256i multiplier, shift, rounding;
} quad_scale;

TILE quad_scale widen_scale(__m256i multipliers, __m256i shifts, npuc_ethos_rounding rounding)
{
    __m256i shift = _mm256_and_si256(shifts, _mm256_set1_epi64x(UINT32_MAX));
    __m256i half = _mm256_srli_epi64(_mm256_sllv_epi64(_mm256_set1_epi64x(1), shift), 1);
    __m256i outward = _mm256_and_si256(_mm256_cmpgt_epi64(shift, _mm256_set1_epi64x(31)),
                                       _mm256_set1_epi64x(rounding == NPUC_ETHOS_ROUND_DOUBLE ? 1 << 30 : 0));
    return (quad_scale){multipliers, shift, _mm256_add_epi64(half, outward)};
}

TILE __m256i scale_quad(const quad_scale *scale, __m256i magnitudes, __m256i tie_bits)
{
    __m256i product = _mm256_add_epi64(_mm256_mul_epu32(magnitudes, scale->multiplier), scale->rounding);
    return _mm256_srlv_epi64(_mm256_sub_epi64(product, tie_bits), scale->shift);
}

/* Multipliers are unsigned and AVX2 has no arithmetic 64-bit shift, so this scales magnitudes. Ties go
 * upward, which for a negative value is toward zero: its product is lowered by one, unless nothing is shifted
 * out. */
AVX2 static void scale(int32_t *values, int pixel_count, const npuc_ethos_lane_scales *scales,
                       const npuc_ethos_output_stage *stage)
{
    __m256i min = _mm256_set1_epi32(stage->min), max = _mm256_set1_epi32(stage->max);
    __m256i zero_point = _mm256_set1_epi32(stage->zero_point);
    for (int lane = 0; lane < LANES; lane += 8) {
        const int64_t *b = scales->bias + lane;
        __m256i bias = _mm256_setr_epi32((int)b[0], (int)b[1], (int)b[2], (int)b[3], (int)b[4], (int)b[5],
                                         (int)b[6], (int)b[7]);
        __m256i multipliers = load(scales->multiplier + lane), shifts = load(scales->shift + lane);
        quad_scale even = widen_scale(multipliers, shifts, stage->rounding);
        quad_scale odd =
            widen_scale(_mm256_srli_epi64(multipliers, 32), _mm256_srli_epi64(shifts, 32), stage->rounding);
        __m256i is_shifted = _mm256_min_epu32(shifts, _mm256_set1_epi32(1));

        for (int pixel = 0; pixel < pixel_count; pixel++) {
            __m256i value = _mm256_add_epi32(load(values + pixel * LANES + lane), bias);
            __m256i magnitude = _mm256_abs_epi32(value);
            __m256i ties = _mm256_and_si256(_mm256_srai_epi32(value, 31), is_shifted);
            __m256i evens =
                scale_quad(&even, magnitude, _mm256_blend_epi32(ties, _mm256_setzero_si256(), 0xAA));
            __m256i odds = scale_quad(&odd, _mm256_srli_epi64(magnitude, 32), _mm256_srli_epi64(ties, 32));
            value = _mm256_sign_epi32(_mm256_blend_epi32(evens, _mm256_slli_epi64(odds, 32), 0xAA), value);
            value = _mm256_min_epi32(_mm256_max_epi32(value, min), max);
            store(values + pixel * LANES + lane, _mm256_add_epi32(value, zero_point));
        }
    }
}

static const npuc_ethos_routines avx2_routines = {convolve, convolve_depthwise, scale};
#endif

const npuc_ethos_routines *npuc_ethos_host_routines(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
        return &avx2_routines;
#endif
    return &npuc_ethos_portable_routines;
}
