/* formats/sha256.h: SHA-256 of byte ranges, as lowercase hexadecimal. Safe to call from any thread. */
#ifndef NPUC_FORMATS_SHA256_H
#define NPUC_FORMATS_SHA256_H

#include "base/bytes.h"

typedef struct npuc_digest {
    char hex[65];
} npuc_digest;

/* Each part's size is hashed before its bytes, so moving a byte from one part to the next changes the digest.
 */
npuc_digest npuc_sha256_parts(const npuc_bytes *parts, size_t part_count);

/* The plain digest, and its keyed form of RFC 2104. */
npuc_digest npuc_sha256(npuc_bytes bytes);
npuc_digest npuc_hmac_sha256(npuc_bytes key, npuc_bytes message);

#endif
