/* Takes each element from one of two tensors; all three operands broadcast. */
#include "ir/eval/kernels/walk.h"

void npuc_kernel_select(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end)
{
    const npuc_select_params *p = params;
    const uint8_t *condition = args[0];
    const void *a = args[1], *b = args[2];
    void *result = args[3];
    ptrdiff_t length = p->walk.dims[0];
    (void)scratch;
    for (uint32_t row = begin, run; row < end; row += run) {
        npuc_rows condition_rows = npuc_walk_rows(&p->walk, 0, row);
        npuc_rows a_rows = npuc_walk_rows(&p->walk, 1, row), b_rows = npuc_walk_rows(&p->walk, 2, row);
        run = npuc_walk_run(&p->walk, row, end);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)run; i++) {
            for (ptrdiff_t j = 0; j < length; j++) {
                bool takes_a = condition[npuc_rows_at(condition_rows, i, j)] != 0;
                npuc_move(p->element_bytes, result, (row + i) * length + j, takes_a ? a : b,
                          takes_a ? npuc_rows_at(a_rows, i, j) : npuc_rows_at(b_rows, i, j));
            }
        }
    }
}
