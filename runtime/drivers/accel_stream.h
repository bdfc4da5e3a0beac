/* runtime/drivers/accel_stream.h: a command stream as mainline Linux needs it.
 *
 * The kernel walks each stream to learn which regions it uses and how far. That walk reads registers that the
 * NPU does not, and can reach further than the NPU does: it ignores upscaling, takes a scalar operand for a
 * tensor in its first release, and overlooks the tiles of a result whose rounding mode is not the default. */
#ifndef NPUC_RUNTIME_DRIVERS_ACCEL_STREAM_H
#define NPUC_RUNTIME_DRIVERS_ACCEL_STREAM_H

#include "base/buffer.h"
#include "ethos-u/registers.h"

enum {
    NPUC_ACCEL_TOKEN_BYTES = 64
};

/* Appends the commands, after values for the registers that only the kernel reads, and without their STOP. */
void npuc_accel_stream_begin(npuc_bytes commands, npuc_buffer *out);

/* The kernel does not tell a job that it reset from one that ended. So a stream's last act is to copy a
 * token, at this offset in the arena, to the bytes that follow it. */
void npuc_accel_stream_end(uint32_t token_offset, npuc_buffer *out);

/* The most that the kernel may think the stream uses of each region; 0 where it will find no use. */
void npuc_accel_stream_reach(npuc_bytes commands, uint64_t out_bytes[NPUC_ETHOS_REGION_COUNT]);

#endif
