/* ethos-u/payload.h: the "COP1" payload that Arm's driver takes: a short header that names the hardware
 * configuration, then one command stream. Nothing here allocates. */
#ifndef NPUC_ETHOS_PAYLOAD_H
#define NPUC_ETHOS_PAYLOAD_H

#include "base/buffer.h"
#include "ethos-u/config.h"

enum {
    NPUC_ETHOS_PAYLOAD_HEADER_BYTES = 32,    /* as we write it; a multiple of the stream's alignment */
    NPUC_ETHOS_STREAM_BYTES_LIMIT = 1 << 24, /* The driver takes only shorter streams. */
};

typedef struct npuc_ethos_stream {
    const npuc_ethos_config *config;
    npuc_bytes commands; /* little-endian words, at any alignment */
} npuc_ethos_stream;

/* Accepts what the driver accepts. The stream borrows `payload`. */
NPUC_MUST_USE npuc_status npuc_ethos_payload_parse(npuc_bytes payload, npuc_ethos_stream *out_stream,
                                                   npuc_error *err);

/* Appends the header and the commands to `out`. Fails if the stream is too long or memory runs out. */
NPUC_MUST_USE npuc_status npuc_ethos_payload_write(const npuc_ethos_stream *stream, npuc_buffer *out,
                                                   npuc_error *err);

#endif
