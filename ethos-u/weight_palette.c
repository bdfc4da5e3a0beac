/* Chooses a section's palette. Small indices are the cheap ones, so the palette lists the commonest codes. */
#include "base/checked.h"
#include "ethos-u/weight_plan.h"

enum {
    MIN_PALETTE_SIZE = 2,
    MIN_ENTRY_BITS = 2
};

/* The codes that occur, in rising order. */
typedef struct used_codes {
    const uint32_t *counts;
    uint16_t codes[MLW_CODES];
    unsigned size;
} used_codes;

static unsigned entry_bits_for(unsigned largest)
{
    return (unsigned)npuc_max(MIN_ENTRY_BITS, 32 - __builtin_clz(largest | 1));
}

/* Every index is direct: the code less an offset. */
static void make_direct(const used_codes *used, mlw_alphabet *alphabet)
{
    unsigned offset = (unsigned)npuc_min(used->codes[0], MLW_MAX_DIRECT_OFFSET);
    alphabet->palette = (mlw_palette){offset, 0, entry_bits_for(used->codes[used->size - 1] - offset)};
    alphabet->allows_raw = true;
    for (unsigned i = 0; i < used->size; i++)
        alphabet->index_of_code[used->codes[i]] = (uint16_t)(used->codes[i] - offset);
}

/* An insertion sort that keeps only the top. Weights cluster near 0, so most codes fail the first test. */
static void list_commonest(const used_codes *used, mlw_palette *palette)
{
    unsigned size = 0;
    for (unsigned i = 0; i < used->size; i++) {
        uint32_t count = used->counts[used->codes[i]];
        if (size == MLW_PALETTE_ENTRIES && count <= used->counts[palette->codes[size - 1]])
            continue;
        size += size < MLW_PALETTE_ENTRIES;
        unsigned at = size - 1;
        for (; at > 0 && count > used->counts[palette->codes[at - 1]]; at--)
            palette->codes[at] = palette->codes[at - 1];
        palette->codes[at] = used->codes[i];
    }
    palette->size = size;
}

/* Yields false if the palette pushes some direct index out of range. */
static bool make_listed(const used_codes *used, mlw_alphabet *alphabet)
{
    mlw_palette *palette = &alphabet->palette;
    *palette = (mlw_palette){0};
    list_commonest(used, palette);
    bool is_listed[MLW_CODES] = {false};
    unsigned largest = 0;
    for (unsigned i = 0; i < palette->size; i++) {
        is_listed[palette->codes[i]] = true;
        alphabet->index_of_code[palette->codes[i]] = (uint16_t)i;
        largest |= palette->codes[i];
    }
    palette->entry_bits = entry_bits_for(largest);
    palette->size = (unsigned)npuc_max(palette->size, MIN_PALETTE_SIZE);

    alphabet->allows_raw = true;
    for (unsigned i = 0; i < used->size; i++) {
        unsigned code = used->codes[i];
        if (is_listed[code])
            continue;
        if (alphabet->allows_raw)
            palette->direct_offset = (unsigned)npuc_min(code, MLW_MAX_DIRECT_OFFSET);
        alphabet->allows_raw = false;
        unsigned index = code - palette->direct_offset + palette->size;
        if (index >= MLW_CODES)
            return false;
        alphabet->index_of_code[code] = (uint16_t)index;
    }
    return true;
}

/* The size with one coding throughout. Slices can only improve on it: they can confine a rare large index
 * to a few chunks, which is why the limit on quotients is ignored here. */
static int64_t estimate_bits(const used_codes *used, const mlw_alphabet *alphabet)
{
    int64_t total = 0, quotients[MLW_DIVISORS] = {0}, nonzero[MLW_DIVISORS] = {0};
    unsigned largest = 0;
    for (unsigned i = 0; i < used->size; i++) {
        unsigned index = alphabet->index_of_code[used->codes[i]];
        int64_t count = used->counts[used->codes[i]];
        total += count;
        largest = index > largest ? index : largest;
        for (unsigned divisor = 0; divisor < MLW_DIVISORS; divisor++) {
            quotients[divisor] += count * (index >> divisor);
            nonzero[divisor] += index >> divisor ? count : 0;
        }
    }
    int64_t best = alphabet->allows_raw ? total * mlw_raw_bits(&alphabet->palette) : INT64_MAX;
    for (unsigned divisor = 0; divisor < MLW_DIVISORS; divisor++) {
        bool truncates = largest >> divisor <= MLW_MAX_TRUNCATED_QUOTIENT;
        best = npuc_min(best, total * (1 + divisor) + (truncates ? nonzero : quotients)[divisor]);
    }
    return best + alphabet->palette.size * alphabet->palette.entry_bits;
}

void mlw_choose_alphabet(const mlw_histogram *histogram, mlw_alphabet *out_alphabet)
{
    used_codes used = {.counts = histogram->counts};
    for (unsigned code = 0; code < MLW_CODES; code++) {
        used.codes[used.size] = (uint16_t)code;
        used.size += histogram->counts[code] != 0;
    }
    mlw_alphabet listed = {0};
    *out_alphabet = listed;
    make_direct(&used, out_alphabet);
    if (make_listed(&used, &listed) && estimate_bits(&used, &listed) < estimate_bits(&used, out_alphabet))
        *out_alphabet = listed;
}
