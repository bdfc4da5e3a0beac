/* Changes the element type. */
#include "ir/eval/kernels/convert.h"

/* A 64-bit integer on its way to float32 would be rounded twice. Folding the bits that a double cannot hold
 * into one that it can makes the first rounding exact, and leaves the second as it should be. */
NPUC_INLINE int64_t fold_low_bits(int32_t dtype, int64_t value)
{
    bool fits = value < INT64_C(1) << 53 && value > (dtype == NPUC_U64 ? -1 : -(INT64_C(1) << 53));
    return fits || (value & 0x7FF) == 0 ? value : (value & ~INT64_C(0x7FF)) | 0x800;
}

NPUC_INLINE void cast_element(int32_t from, int32_t to, const void *x, void *result, ptrdiff_t i)
{
    if (npuc_is_real(from)) {
        double value = npuc_read_real(from, x, i);
        if (npuc_is_real(to))
            npuc_write_real(to, result, i, value);
        else
            npuc_write_integer(to, result, i, npuc_real_to_integer(to, value));
        return;
    }
    int64_t value = npuc_read_integer(from, x, i);
    if (npuc_is_real(to))
        npuc_write_real(to, result, i,
                        npuc_integer_to_real(from, to == NPUC_F64 ? value : fold_low_bits(from, value)));
    else
        npuc_write_integer(to, result, i, value);
}

void npuc_kernel_cast(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_cast_params p = *(const npuc_cast_params *)params;
    const void *x = args[0];
    void *result = args[1];
    (void)scratch;
    for (ptrdiff_t i = begin; i < (ptrdiff_t)end; i++)
        cast_element(p.from, p.to, x, result, i);
}
