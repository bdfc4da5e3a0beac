/* formats/arm_object.h: writes read-only bytes as a relocatable ELF object for 32-bit Arm.
 *
 * The object has no relocations and no build attributes, so it links with code of any float ABI. */
#ifndef NPUC_FORMATS_ARM_OBJECT_H
#define NPUC_FORMATS_ARM_OBJECT_H

#include "base/buffer.h"

typedef struct npuc_arm_section {
    const char *name;
    const char *symbol; /* global, and the section's first byte even if that is Thumb code */
    npuc_bytes contents;
    uint32_t alignment;
    bool is_code;
} npuc_arm_section;

/* `out` must be empty. `comment` follows the ELF header, and is not loaded. Fails beyond 2 GiB. */
NPUC_MUST_USE npuc_status npuc_arm_object_write(const char *comment, const npuc_arm_section *sections,
                                                size_t count, npuc_buffer *out, npuc_error *err);

#endif
