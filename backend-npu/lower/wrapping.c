#include "backend-npu/lower/wrapping.h"

#include "backend-npu/lower/copy.h"
#include "backend-npu/lower/pointwise.h"

enum {
    HALF_BITS = 16,
    LOW = 0,
    HIGH = 1
};

/* x = low + 2^16 high, with both from -2^15 to 2^15, each in a tensor of int32. */
typedef struct digits {
    npuc_npu_view low, high;
} digits;

void npuc_npu_unwrapped(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, const npuc_npu_view *a,
                        const npuc_npu_view *b, const npuc_npu_view *result)
{
    /* Vela swaps 32-bit operands only where their order matters. */
    bool swaps = mode != NPUC_ETHOS_SUB && npuc_npu_view_elements(a) < npuc_npu_view_elements(b);
    npuc_npu_arithmetic(lowering, mode, swaps ? b : a, swaps ? a : b, 0, result);
}

/* One half of each word, in place, as int16. */
static npuc_npu_view half_of(const npuc_npu_view *words, int which)
{
    npuc_npu_view half = npuc_npu_view_plain(words, NPUC_I16);
    half.offset = 2 * words->offset + which;
    for (int axis = 0; axis < half.rank; axis++)
        half.stride[axis] = 2 * words->stride[axis];
    return half;
}

/* x <mode> value, as int32. A shift rounds to the nearest, and ties upward. */
static npuc_npu_view with_scalar(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                                 const npuc_npu_view *x, int32_t value)
{
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, x, NPUC_I32);
    npuc_npu_view scalar = npuc_npu_scalar(lowering, x, value);
    npuc_npu_arithmetic(lowering, mode, x, &scalar, 0, &result);
    return result;
}

static npuc_npu_view low_digit(npuc_npu_lowering *lowering, const npuc_npu_view *words)
{
    npuc_npu_view half = half_of(words, LOW);
    return with_scalar(lowering, NPUC_ETHOS_ADD, &half, 0);
}

/* The low half is negative exactly when the shift rounds upward. */
static digits digits_of(npuc_npu_lowering *lowering, const npuc_npu_view *words)
{
    npuc_npu_view low = low_digit(lowering, words);
    return (digits){low, with_scalar(lowering, NPUC_ETHOS_SHR, words, HALF_BITS)};
}

static npuc_npu_view combined(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode,
                              const npuc_npu_view *a, const npuc_npu_view *b, const npuc_npu_view *like)
{
    npuc_npu_view result = npuc_npu_plain_scratch(lowering, like, NPUC_I32);
    npuc_npu_unwrapped(lowering, mode, a, b, &result);
    return result;
}

/* Only the low 16 bits of the two cross products count. One is cut to them, so that their sum fits. */
static npuc_npu_view cross_products(npuc_npu_lowering *lowering, const digits *a, const digits *b,
                                    const npuc_npu_view *like)
{
    npuc_npu_view first = combined(lowering, NPUC_ETHOS_MUL, &a->low, &b->high, like);
    first = low_digit(lowering, &first);
    npuc_npu_view second = combined(lowering, NPUC_ETHOS_MUL, &a->high, &b->low, like);
    return combined(lowering, NPUC_ETHOS_ADD, &first, &second, like);
}

static void store_half(npuc_npu_lowering *lowering, const npuc_npu_view *words, int which,
                       const npuc_npu_view *result)
{
    npuc_npu_view from = half_of(words, LOW), to = half_of(result, which);
    npuc_npu_copy(lowering, &from, &to);
}

void npuc_npu_wrapping(npuc_npu_lowering *lowering, npuc_ethos_elementwise_mode mode, const npuc_npu_view *a,
                       const npuc_npu_view *b, const npuc_npu_view *result)
{
    digits x = digits_of(lowering, a);
    digits y = digits_of(lowering, b);
    npuc_npu_view low = combined(lowering, mode, &x.low, &y.low, result);
    npuc_npu_view high = mode == NPUC_ETHOS_MUL ? cross_products(lowering, &x, &y, result)
                                                : combined(lowering, mode, &x.high, &y.high, result);
    /* Less a half, the shift rounds down. */
    npuc_npu_view carry = with_scalar(lowering, NPUC_ETHOS_ADD, &low, -(1 << (HALF_BITS - 1)));
    carry = with_scalar(lowering, NPUC_ETHOS_SHR, &carry, HALF_BITS);
    high = combined(lowering, NPUC_ETHOS_ADD, &high, &carry, result);
    store_half(lowering, &low, LOW, result);
    store_half(lowering, &high, HIGH, result);
}
