/* base/revision.h: which source code this was built from. The build works it out. */
#ifndef NPUC_BASE_REVISION_H
#define NPUC_BASE_REVISION_H

enum {
    NPUC_REVISION_DIGITS = 40
};

/* In hexadecimal. */
extern const char npuc_source_revision[NPUC_REVISION_DIGITS + 1];

#endif
