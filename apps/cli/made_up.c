/* Inputs for `verify` and `bench` when the user gives none. */
#include "base/random.h"
#include "samples.h"

static const npuc_grid *quantizing_grid(const npuc_node *node)
{
    while (node->uses != NULL && npuc_op_has(node->uses->reader->op, NPUC_OP_SELECTS))
        node = node->uses->reader;
    return node->uses != NULL && node->uses->reader->op == NPUC_OP_QUANTIZE ? node->uses->reader->grid : NULL;
}

/* Quantized inputs fill their range. Wider integers are indices or masks, for which 0 and 1 are always valid.
 */
static void choose_range(const cli_samples *samples, size_t input, double *out_low, double *out_high)
{
    npuc_dtype dtype = npuc_model_input(samples->model, input)->type.dtype;
    const npuc_dtype_info *info = npuc_dtype_describe(dtype);
    const npuc_grid *grid =
        samples->graph == NULL ? NULL : quantizing_grid(samples->graph->inputs.items[input]);
    if (!info->is_float) {
        *out_low = (info->size_bytes <= 2 ? (double)info->min : 0) - 0.5;
        *out_high = (info->size_bytes <= 2 ? (double)info->max : 1) + 0.5;
        return;
    }
    *out_low = grid == NULL ? -1 : npuc_grid_dequantize(grid, 0, grid->min);
    *out_high = grid == NULL ? 1 : npuc_grid_dequantize(grid, 0, grid->max);
}

/* Full-range noise saturates the later layers of many networks, and a saturated value tests little. So each
 * sample after the first spans half the range of the one before. */
void cli_make_up_input(const cli_samples *samples, size_t index, size_t input, void *elements)
{
    const npuc_type *type = &npuc_model_input(samples->model, input)->type;
    double low, high;
    choose_range(samples, input, &low, &high);
    double middle = (low + high) / 2, width = (high - low) / (double)(1 << index % 8);
    uint64_t state = index << 32 | input;
    for (int64_t i = 0, count = npuc_type_elements(type); i < count; i++)
        npuc_element_set_real(elements, type->dtype, i, middle + (npuc_random_unit(&state) - 0.5) * width);
}
