#include "backend-npu/lower/lookup.h"

#include "backend-npu/lower/pointwise.h"

/* A table is the last stage of some operation; on its own, it rides on the addition of a constant. */
static npuc_npu_operation with_table(npuc_ethos_elementwise_mode mode, const void *data, int size_bytes)
{
    npuc_npu_operation operation = npuc_npu_plain_operation(NPUC_ETHOS_OP_ELEMENTWISE, mode);
    operation.table = (npuc_npu_table){data, size_bytes};
    return operation;
}

void npuc_npu_look_up_bytes(npuc_npu_lowering *lowering, const npuc_npu_view *from,
                            const uint8_t entries[256], const npuc_npu_view *to)
{
    npuc_npu_operation operation = with_table(NPUC_ETHOS_ADD, entries, 256);
    operation.only_looks_up = true;
    /* The OFM's type is that of the index; the entries are stored as they are. */
    npuc_npu_view index = npuc_npu_view_plain(from, from->dtype),
                  result = npuc_npu_view_plain(to, from->dtype);
    npuc_npu_view zero = npuc_npu_scalar(lowering, &index, 0);
    npuc_npu_pointwise(lowering, &operation, &index, &zero, &result);
}

void npuc_npu_look_up_words(npuc_npu_lowering *lowering, const npuc_npu_view *a, const npuc_npu_view *b,
                            int first, const int32_t entries[256], const npuc_npu_view *to)
{
    npuc_npu_operation operation = with_table(NPUC_ETHOS_SUB, entries, 256 * sizeof entries[0]);
    npuc_npu_view result = *to;
    result.zero_point = first + INT8_MIN;
    result.min = INT8_MIN;
    result.max = INT8_MAX;
    npuc_npu_pointwise(lowering, &operation, a, b, &result);
}

void npuc_npu_interpolate(npuc_npu_lowering *lowering, const npuc_npu_view *from, int32_t low, int32_t high,
                          int32_t offset, const npuc_npu_segment *segments, const npuc_npu_view *to)
{
    npuc_npu_operation operation = with_table(NPUC_ETHOS_ADD, segments, NPUC_NPU_SEGMENTS * sizeof *segments);
    npuc_npu_view index = npuc_npu_view_plain(from, NPUC_I16), result = npuc_npu_view_plain(to, NPUC_I16);
    npuc_npu_view addend = npuc_npu_scalar(lowering, &index, offset);
    result.min = low + offset;
    result.max = high + offset;
    npuc_npu_pointwise(lowering, &operation, &index, &addend, &result);
}

void npuc_npu_interpolate_stretched(npuc_npu_lowering *lowering, const npuc_npu_view *from, int32_t first,
                                    int zoom, const npuc_npu_segment *segments, const npuc_npu_view *to)
{
    npuc_npu_operation operation = with_table(NPUC_ETHOS_ADD, segments, NPUC_NPU_SEGMENTS * sizeof *segments);
    operation.scale.multiplier = 1u << zoom;
    npuc_npu_view index = npuc_npu_view_plain(from, NPUC_I16), result = npuc_npu_view_plain(to, NPUC_I16);
    npuc_npu_view zero = npuc_npu_scalar(lowering, &index, 0);
    index.zero_point = first;
    result.zero_point = INT16_MIN;
    result.max = INT16_MAX + 1 - (1 << zoom);
    npuc_npu_pointwise(lowering, &operation, &index, &zero, &result);
}

/* The hardware is not known to handle uint16, but the flip is linear in each segment, so a table does it
 * exactly. */
void npuc_npu_flip_sign_bits(npuc_npu_lowering *lowering, const npuc_npu_view *from, const npuc_npu_view *to)
{
    npuc_npu_segment *segments = npuc_npu_alloc(lowering, NPUC_NPU_SEGMENTS, sizeof *segments);
    if (segments == NULL)
        return;
    for (int i = 0; i < NPUC_NPU_SEGMENTS; i++) {
        int start = INT16_MIN + i * NPUC_NPU_SEGMENT_LENGTH;
        segments[i].base = (int16_t)(start < 0 ? start - INT16_MIN : start + INT16_MIN);
        segments[i].slope = NPUC_NPU_SEGMENT_LENGTH;
    }
    npuc_npu_interpolate(lowering, from, INT16_MIN, INT16_MAX, 0, segments, to);
}
