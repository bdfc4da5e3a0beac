/* backend-npu/lower/lookup.h: the hardware's three kinds of lookup table. Tables are borrowed. */
#ifndef NPUC_BACKEND_NPU_LOWER_LOOKUP_H
#define NPUC_BACKEND_NPU_LOWER_LOOKUP_H

#include "backend-npu/lower/lowering.h"

enum {
    NPUC_NPU_SEGMENTS = 512,
    NPUC_NPU_SEGMENT_LENGTH = 128,
};

/* The 16-bit table gives base + round(slope * i / 128) for the input that lies i into the segment. */
typedef struct npuc_npu_segment {
    int16_t base, slope;
} npuc_npu_segment;

/* to = entries[from - the least value of its type], on whole 8-bit tensors. */
void npuc_npu_look_up_bytes(npuc_npu_lowering *lowering, const npuc_npu_view *from,
                            const uint8_t entries[256], const npuc_npu_view *to);

/* to = entries[a - b + first], where the index is from 0 to 255, as int32. */
void npuc_npu_look_up_words(npuc_npu_lowering *lowering, const npuc_npu_view *a, const npuc_npu_view *b,
                            int first, const int32_t entries[256], const npuc_npu_view *to);

/* Interpolates at clamp(from, low, high) + offset, which must fit int16. */
void npuc_npu_interpolate(npuc_npu_lowering *lowering, const npuc_npu_view *from, int32_t low, int32_t high,
                          int32_t offset, const npuc_npu_segment *segments, const npuc_npu_view *to);

/* The same for the inputs from `first` on, which are stretched by 2^zoom to span the table. */
void npuc_npu_interpolate_stretched(npuc_npu_lowering *lowering, const npuc_npu_view *from, int32_t first,
                                    int zoom, const npuc_npu_segment *segments, const npuc_npu_view *to);

/* Turns the bits of uint16 numbers into the int16 numbers that are 32768 less, or back. */
void npuc_npu_flip_sign_bits(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to);

#endif
