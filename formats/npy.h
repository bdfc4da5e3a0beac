/* formats/npy.h: NumPy's .npy files, versions 1 to 3. Messages do not name the file; callers add that. */
#ifndef NPUC_FORMATS_NPY_H
#define NPUC_FORMATS_NPY_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/type.h"

/* Dense, row-major, little-endian, and aligned to its element size. */
typedef struct npuc_array {
    npuc_type type;
    const void *data;
} npuc_array;

/* Whether the file starts as a .npy file does. */
bool npuc_npy_has_magic(npuc_bytes file);

/* The elements are borrowed from `file` if they can be used as they lie, and otherwise converted into
 * `arena`. Fails with NPUC_BAD_ARGUMENT. */
NPUC_MUST_USE npuc_status npuc_npy_parse(npuc_arena *arena, npuc_bytes file, npuc_array *out_array,
                                         npuc_error *err);

/* A file is this header followed by the elements. */
typedef struct npuc_npy_header {
    uint8_t data[192];
    size_t size;
} npuc_npy_header;

/* The type that a file holds such elements as. NumPy lacks three of ours: the 4-bit integers are stored as
 * 8-bit ones, and bfloat16 as its bits in a uint16. */
npuc_dtype npuc_npy_stored_dtype(npuc_dtype dtype);
npuc_npy_header npuc_npy_make_header(const npuc_type *type);

#endif
