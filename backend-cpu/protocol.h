/* backend-cpu/protocol.h: what the compiler and the code generator say to each other.
 *
 *     request, on standard input   = header, kernel_count * (kernel, its name with a zero, its parameters)
 *     response, on standard output = header, kernel_count * 32-bit entry, the code to the end
 *
 * A code generator that fails writes no response, and gives the cause on standard error. */
#ifndef NPUC_BACKEND_CPU_PROTOCOL_H
#define NPUC_BACKEND_CPU_PROTOCOL_H

#include <stdint.h>

#include "base/revision.h"

/* Both sides must be of one revision, or the cache would keep another revision's code under this one's name.
 */
typedef struct npuc_codegen_header {
    char revision[NPUC_REVISION_DIGITS];
    uint32_t level, kernel_count;
    uint64_t body_bytes; /* all that follows */
} npuc_codegen_header;

typedef struct npuc_codegen_kernel {
    uint32_t name_bytes, params_bytes;
} npuc_codegen_kernel;

#endif
