/* runtime/core/checksum.h: the artifact's 64-bit checksum, which keeps up with memory. Freestanding.
 * It finds accidents, not forgeries. Its values are part of the file format. */
#ifndef NPUC_RUNTIME_CORE_CHECKSUM_H
#define NPUC_RUNTIME_CORE_CHECKSUM_H

#include "base/bytes.h"

/* The checksum of the parts joined; it does not depend on where they are cut. */
uint64_t npuc_checksum(const npuc_bytes *parts, size_t part_count);

#endif
