/* backend-cpu/codegen/library.h: the files that the build puts inside the code generator, for each CPU level.
 */
#ifndef NPUC_CODEGEN_LIBRARY_H
#define NPUC_CODEGEN_LIBRARY_H

#include "base/bytes.h"
#include "runtime/cpu_level.h"

typedef enum npuc_library_kind {
    NPUC_LIBRARY_PORTABLE, /* bitcode of plain loops, which the optimiser has to vectorise */
    NPUC_LIBRARY_TUNED,    /* bitcode that is already tiled and vectorised */
    NPUC_LIBRARY_WIDE,     /* bitcode of backend-cpu/wide/kernels/<name>.c */
    NPUC_LIBRARY_SUPPORT,  /* an ELF object of routines that LLVM may call */
} npuc_library_kind;

typedef struct npuc_library_file {
    npuc_cpu_level level;
    npuc_library_kind kind;
    const char *name;
    const uint8_t *begin, *end; /* aligned to 16 bytes */
} npuc_library_file;

extern const npuc_library_file npuc_library[];
extern const size_t npuc_library_count;

/* NULL if there is no such kernel. */
const npuc_library_file *npuc_library_kernel(npuc_cpu_level level, const char *name);

static inline npuc_bytes npuc_library_bytes(const npuc_library_file *file)
{
    return (npuc_bytes){file->begin, (size_t)(file->end - file->begin)};
}

#endif
