/* targets/from_vela.h: makes a target from the configuration file that a chip's vendor ships for Arm's Vela.
 */
#ifndef NPUC_TARGETS_FROM_VELA_H
#define NPUC_TARGETS_FROM_VELA_H

#include "targets/target.h"

/* Vela's flags of these names. A section may be NULL if the file has only one of its kind. */
typedef struct npuc_vela_choice {
    const char *system_config, *memory_mode;
    const char *accelerator_config; /* any target, which gives the NPU and the CPU; NULL for Vela's default */
} npuc_vela_choice;

/* Appends the text of a target file. */
NPUC_MUST_USE npuc_status npuc_target_from_vela(npuc_arena *arena, const char *path, npuc_vela_choice choice,
                                                const npuc_log *log, npuc_buffer *xml, npuc_error *err);

#endif
