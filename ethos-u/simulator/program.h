/* ethos-u/simulator/program.h: a prepared stream, as prepare.c hands it to run.c. */
#ifndef NPUC_ETHOS_SIMULATOR_PROGRAM_H
#define NPUC_ETHOS_SIMULATOR_PROGRAM_H

#include "ethos-u/simulator.h"
#include "ethos-u/simulator/filter.h"
#include "ethos-u/simulator/patch.h"

/* A kernel operation or a DMA. Waits leave no step, since each step ends before the next starts. */
typedef struct npuc_ethos_step {
    struct npuc_ethos_step *next;
    npuc_ethos_command command;
    npuc_ethos_patch_plan plan;
    npuc_ethos_filter filter;  /* Its weights are NULL if they are only known in a run. */
    npuc_ethos_range saved[2]; /* what to copy to the saved region first, one after the other; often empty */
} npuc_ethos_step;

struct npuc_ethos_simulator {
    npuc_arena arena;
    const npuc_ethos_config *config;
    const npuc_ethos_routines *routines;
    const uint8_t *constants;
    size_t region_bytes[NPUC_ETHOS_REGION_COUNT];
    npuc_ethos_step *first_step;
    npuc_ethos_patch_plan largest_plan;
    size_t saved_bytes;
};

#endif
