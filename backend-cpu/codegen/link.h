/* backend-cpu/codegen/link.h: joins ELF objects into one flat, read-only, position-independent image.
 *
 * A section enters the image when something in the image first refers to it, so unwind tables and unused
 * support routines stay out. Undefined symbols, writable data and absolute addresses are refused. */
#ifndef NPUC_CODEGEN_LINK_H
#define NPUC_CODEGEN_LINK_H

#include "base/arena.h"
#include "base/buffer.h"

/* Set `arena` and zero the rest. The caller releases `image`. Objects are borrowed. */
typedef struct npuc_linker {
    npuc_arena *arena;
    npuc_buffer image;
    NPUC_LIST(struct npuc_link_input) libraries;
} npuc_linker;

/* Offers an object's globals to all that is linked afterwards. */
NPUC_MUST_USE npuc_status npuc_link_library(npuc_linker *linker, npuc_bytes object, npuc_error *err);

/* Adds the object's function `name` with all that it needs. A Thumb function's entry has its lowest bit set.
 */
NPUC_MUST_USE npuc_status npuc_link_function(npuc_linker *linker, npuc_bytes object, const char *name,
                                             uint32_t *out_entry, npuc_error *err);

#endif
