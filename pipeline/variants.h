/* pipeline/variants.h: chooses the CPUs that a job is compiled for, when the result is to run or to travel.
 */
#ifndef NPUC_PIPELINE_VARIANTS_H
#define NPUC_PIPELINE_VARIANTS_H

#include "pipeline/compile.h"

/* Gives a variant that runs on this machine. Any such variant in the cache is a hit: one for this CPU or an
 * older one, or the board's if it has no code. A miss is compiled for this CPU, and cached along with the
 * variants for the options' CPUs or else the board's. */
NPUC_MUST_USE npuc_status npuc_job_compile_to_run(npuc_job *job, npuc_compilation **out_compilation,
                                                  npuc_error *err);

/* The options' CPUs, or else the board's; and then this machine's. Returns how many there are. */
size_t npuc_job_travel_levels(const npuc_job *job, npuc_cpu_level out_levels[NPUC_CPU_LEVEL_COUNT]);

/* One more variant of a job that has been compiled, and so without its notes. */
NPUC_MUST_USE npuc_status npuc_job_compile_again(npuc_job *job, npuc_cpu_level level,
                                                 npuc_compilation **out_compilation, npuc_error *err);

#endif
