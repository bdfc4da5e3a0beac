/* ethos-u/weight_codec.h: MLW, the compressed form in which Ethos-U55 and U65 read their weights.
 * Both directions work on a flat sequence; putting weights in the hardware's order is the caller's job.
 * Equal weights give equal bytes. The functions keep no state, so any thread may call them. */
#ifndef NPUC_ETHOS_U_WEIGHT_CODEC_H
#define NPUC_ETHOS_U_WEIGHT_CODEC_H

#include "base/buffer.h"

/* A weight has a sign and eight bits of magnitude. */
#define NPUC_ETHOS_MAX_WEIGHT 255

/* Appends one whole stream, a multiple of 16 bytes long, to `out`. Fails if a weight is out of range,
 * and then leaves the size of `out` unchanged. */
NPUC_MUST_USE npuc_status npuc_ethos_weights_encode(const int16_t *weights, size_t count, npuc_buffer *out,
                                                    npuc_error *err);

/* Decodes `stream`, which may hold any bytes. Fails with NPUC_BAD_STREAM if it is malformed or holds more
 * than `capacity` weights. Fewer is not an error: compare `*out_count` with what the operation needs. */
NPUC_MUST_USE npuc_status npuc_ethos_weights_decode(npuc_bytes stream, int16_t *out_weights, size_t capacity,
                                                    size_t *out_count, npuc_error *err);

#endif
