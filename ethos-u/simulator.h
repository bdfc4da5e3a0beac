/* ethos-u/simulator.h: runs an Ethos-U55 or U65 command stream on the host, bit for bit.
 *
 * It reads only the stream and the memory regions, finishes each command before the next, and carries no
 * register or table from one run to another. An operation reads its inputs as they were when it started. No
 * stream, however hostile, makes it touch memory outside the regions. What cannot be known without hardware
 * fails with NPUC_UNSUPPORTED.
 *
 * A stream is prepared once and run many times. A prepared stream never changes, so threads may share it;
 * each thread needs its own writable regions and scratch memory. */
#ifndef NPUC_ETHOS_SIMULATOR_H
#define NPUC_ETHOS_SIMULATOR_H

#include "ethos-u/payload.h"
#include "ethos-u/registers.h"

typedef struct npuc_ethos_simulator npuc_ethos_simulator;

typedef struct npuc_ethos_simulator_setup {
    npuc_ethos_stream stream; /* needed only while preparing */
    npuc_bytes constants;     /* region 0, which is read-only; borrowed until the simulator is destroyed */
    size_t region_bytes[NPUC_ETHOS_REGION_COUNT]; /* the sizes of the writable regions; entry 0 is ignored */
    bool portable; /* Do without the host's vector extensions. The results are the same. */
} npuc_ethos_simulator_setup;

/* Decodes the stream, checks every address, and unpacks the weights. Messages start with the word offset. */
NPUC_MUST_USE npuc_status npuc_ethos_simulator_create(const npuc_ethos_simulator_setup *setup,
                                                      npuc_ethos_simulator **out_simulator, npuc_error *err);
/* Accepts NULL. */
void npuc_ethos_simulator_destroy(npuc_ethos_simulator *simulator);

/* The scratch memory that a run needs. It may have any alignment and any contents. */
size_t npuc_ethos_simulator_scratch_bytes(const npuc_ethos_simulator *simulator);

/* `regions` has the base of each region that the setup gave a size; entry 0 is ignored. They may have any
 * alignment, and may not overlap. A run fails only on data: on an overflow whose result is unknown, or on bad
 * weights that the stream itself computed. It uses the heap only for such weights. */
NPUC_MUST_USE npuc_status npuc_ethos_simulator_run(const npuc_ethos_simulator *simulator,
                                                   uint8_t *const regions[NPUC_ETHOS_REGION_COUNT],
                                                   void *scratch, npuc_error *err);

#endif
