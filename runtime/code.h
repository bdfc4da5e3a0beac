/* runtime/code.h: makes a code image executable. Its pages are never writable and executable at once. */
#ifndef NPUC_RUNTIME_CODE_H
#define NPUC_RUNTIME_CODE_H

#include "base/bytes.h"
#include "base/status.h"

/* Copies the image to pages of its own, so that it also runs from a file system mounted `noexec`.
 * An empty image maps nothing. */
NPUC_MUST_USE npuc_status npuc_code_map(npuc_bytes image, npuc_bytes *out_code, npuc_error *err);
void npuc_code_unmap(npuc_bytes code);

#endif
