/* backend-cpu/protocol.h: what the compiler and the code generator say to each other.
 *
 *     request, on standard input   = header, kernel_count * (kernel, its name with a zero, its parameters)
 *     response, on standard output = header, kernel_count * 32-bit entry, the code to the end
 *
 * A code generator that fails writes no response, and gives the cause on standard error. */
#ifndef NPUC_BACKEND_CPU_PROTOCOL_H
#define NPUC_BACKEND_CPU_PROTOCOL_H

#include <stdint.h>

/* Parameters are private to a release, so both sides must be of one. The number counts changes to this file.
 */
#define NPUC_CODEGEN_DIALECT "npuc " NPUC_CODEGEN_RELEASE " protocol 1"

typedef struct npuc_codegen_header {
    char dialect[48]; /* padded with zeros */
    uint32_t level, kernel_count;
    uint64_t body_bytes; /* all that follows */
} npuc_codegen_header;

typedef struct npuc_codegen_kernel {
    uint32_t name_bytes, params_bytes;
} npuc_codegen_kernel;

#endif
