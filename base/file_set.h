/* base/file_set.h: writing several files of one folder that are of use only together. */
#ifndef NPUC_BASE_FILE_SET_H
#define NPUC_BASE_FILE_SET_H

#include "base/file.h"

typedef struct npuc_named_bytes {
    const char *name;
    npuc_bytes contents;
} npuc_named_bytes;

/* Creates the folder if need be, and writes every file or, on failure, none. A file that already has its
 * contents is not touched, so that a build does not repeat its work. Nor is any other file in the folder. */
NPUC_MUST_USE npuc_status npuc_file_set_write(const char *folder, const npuc_named_bytes *files, size_t count,
                                              npuc_error *err);

#endif
