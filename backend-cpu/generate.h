/* backend-cpu/generate.h: gets machine code from the helper program, which is the only one that links LLVM.
 * A crash of the helper is an error here and nothing more. Safe to call from any thread. */
#ifndef NPUC_BACKEND_CPU_GENERATE_H
#define NPUC_BACKEND_CPU_GENERATE_H

#include "base/arena.h"
#include "base/bytes.h"
#include "ir/eval/kernel.h"
#include "runtime/cpu_level.h"

/* Flat, position-independent code and read-only data. Kernel i is the function at `entries[i]`, with the
 * arguments of npuc_kernel less `params`. */
typedef struct npuc_cpu_image {
    npuc_bytes code;
    const uint32_t *entries;
} npuc_cpu_image;

/* Specialises each kernel for its parameters. With no kernels the helper is not started. The image lives in
 * `arena`. */
NPUC_MUST_USE npuc_status npuc_cpu_generate(npuc_arena *arena, npuc_cpu_level level,
                                            const npuc_kernel_spec *kernels, size_t kernel_count,
                                            npuc_cpu_image *out_image, npuc_error *err);

#endif
