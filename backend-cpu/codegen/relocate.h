/* backend-cpu/codegen/relocate.h: applies the ELF relocations whose result does not depend on where the image
 * is loaded, and refuses all others. The names are those of each architecture's ELF supplement. */
#ifndef NPUC_CODEGEN_RELOCATE_H
#define NPUC_CODEGEN_RELOCATE_H

#include <stdint.h>

#include "base/status.h"

typedef struct npuc_relocation {
    unsigned machine, type;
    int64_t place;  /* of the word to change, in the image */
    int64_t target; /* the symbol's offset in the image, plus any explicit addend */
} npuc_relocation;

NPUC_MUST_USE npuc_status npuc_relocate(uint8_t *image, const npuc_relocation *relocation, npuc_error *err);

#endif
