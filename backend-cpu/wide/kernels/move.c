/* Copies runs of neighbouring elements. */
#include "backend-cpu/wide/kernels/reals.h"

npuc_kernel npuc_kernel_move;

void npuc_kernel_move(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    (void)scratch;
    const npuc_move_params *p = params;
    size_t bytes = (size_t)p->columns * p->element_bytes,
           parts = (bytes + NPUC_MOVED_BYTES - 1) / NPUC_MOVED_BYTES;
    size_t whole = bytes - bytes % sizeof(u8x64);
    ROLLED_FOR (uint32_t item = begin; item < end; item++) {
        uint32_t line = item / (uint32_t)parts;
        const uint8_t *from = (const uint8_t *)args[0] + map_index(&p->from_lines, line) * p->element_bytes;
        uint8_t *to = (uint8_t *)args[1] + map_index(&p->to_lines, line) * p->element_bytes;
        size_t first = item % (uint32_t)parts * (size_t)NPUC_MOVED_BYTES, last = first + NPUC_MOVED_BYTES;
        for (size_t at = first; at < (last < whole ? last : whole); at += sizeof(u8x64))
            STORE(u8x64, to + at, LOAD(u8x64, from + at));
        if (last >= bytes)
            __builtin_memcpy(to + whole, from + whole, bytes - whole);
    }
}
