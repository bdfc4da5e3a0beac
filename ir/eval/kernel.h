/* ir/eval/kernel.h: the one calling convention of every CPU kernel, portable or tuned. Freestanding.
 *
 * A kernel is `void npuc_kernel_<name>(params, args, scratch, begin, end)`. `params` is a struct of
 * fixed-width numbers without pointers, laid out alike on every CPU; the code generator turns it into
 * constants. `args` holds the operands and then the result, each aligned to its element size. The work is a
 * range of items, which threads may split anywhere without changing the result. `scratch` is the calling
 * thread's own, aligned to 64 bytes. */
#ifndef NPUC_IR_EVAL_KERNEL_H
#define NPUC_IR_EVAL_KERNEL_H

#include <stddef.h>
#include <stdint.h>

enum {
    NPUC_KERNEL_MAX_ARGS = 8
};

typedef void npuc_kernel(const void *params, void *const *args, void *scratch, uint32_t begin, uint32_t end);

/* A kernel with its parameters: all that is needed to call it, or to generate code for it. */
typedef struct npuc_kernel_spec {
    const char *name;   /* without the prefix; the kernel is the file kernels/<name>.c */
    const void *params; /* padding is zero, so that equal parameters are equal bytes */
    size_t params_size;
    uint32_t work_items;
    uint32_t scratch_bytes;
} npuc_kernel_spec;

#endif
