/* Looks bytes up in a table of 256 bytes. */
#include "backend-cpu/wide/kernels/reals.h"

enum {
    ROWS = 16 /* of 16 entries */
};

#if defined(__AVX2__)
#include <immintrin.h>

/* A shuffle looks up one row, and gives 0 for an index that is negative. Stepping the index down by 16 thus
 * meets every row up to its own, so each row is stored as its difference from the one before. */
INLINE const uint8_t *prepare_entries(const uint8_t *entries, uint8_t *scratch)
{
    const u8x16 *rows = (const u8x16 *)entries;
    ROLLED_FOR (size_t i = 0; i < ROWS; i++) {
        u8x16 difference = i % (ROWS / 2) == 0 ? rows[i] : rows[i] ^ rows[i - 1];
        ((u8x32 *)scratch)[i] =
            __builtin_shufflevector(difference, difference, EVERY_16(0, 1), EVERY_16(0, 1));
    }
    return scratch;
}

INLINE u8x32 look_up(const uint8_t *entries, const uint8_t *from)
{
    const __m256i *rows = (const __m256i *)entries;
    u8x32 bytes = LOAD(u8x32, from), index = bytes & 0x7F, low = 0, high = 0;
    UNROLLED_FOR (size_t i = 0; i < ROWS / 2; i++, index -= 16) {
        low ^= (u8x32)_mm256_shuffle_epi8(rows[i], (__m256i)index);
        high ^= (u8x32)_mm256_shuffle_epi8(rows[i + ROWS / 2], (__m256i)index);
    }
    return bytes < 0x80 ? low : high;
}
#else
INLINE const uint8_t *prepare_entries(const uint8_t *entries, const uint8_t *scratch)
{
    (void)scratch;
    return entries;
}

#if defined(__aarch64__)
#include <arm_neon.h>

/* Each lookup covers four rows, and leaves alone the lanes whose index lies beyond them. */
INLINE u8x32 look_up(const uint8_t *entries, const uint8_t *from)
{
    u8x32 bytes = LOAD(u8x32, from), found = 0;
    UNROLLED_FOR (size_t i = 0; i < ROWS / 4; i++, bytes -= 64) {
        uint8x16x4_t rows = vld1q_u8_x4(entries + 64 * i);
        found.lo = (u8x16)vqtbx4q_u8((uint8x16_t)found.lo, rows, (uint8x16_t)bytes.lo);
        found.hi = (u8x16)vqtbx4q_u8((uint8x16_t)found.hi, rows, (uint8x16_t)bytes.hi);
    }
    return found;
}
#else
INLINE u8x32 look_up(const uint8_t *entries, const uint8_t *from)
{
    u8x32 found;
    UNROLLED_FOR (size_t i = 0; i < sizeof found; i++)
        found[i] = entries[from[i]];
    return found;
}
#endif
#endif

npuc_kernel npuc_kernel_table_bytes;

void npuc_kernel_table_bytes(const void *params, void *const *args, void *scratch, uint32_t begin,
                             uint32_t end)
{
    size_t total = (size_t)((const npuc_table_bytes_params *)params)->elements,
           last = (size_t)end * NPUC_VECTOR_BYTES;
    const uint8_t *entries = prepare_entries(args[1], scratch), *from = args[0];
    uint8_t *to = args[2];
    ROLLED_FOR (size_t at = (size_t)begin * NPUC_VECTOR_BYTES; at < (last < total ? last : total);
                at += sizeof(u8x32)) {
        u8x32 found = look_up(entries, from + at);
        if (total % sizeof found == 0 || total - at >= sizeof found)
            STORE(u8x32, to + at, found);
        else
            __builtin_memcpy(to + at, &found, total % sizeof found);
    }
}
