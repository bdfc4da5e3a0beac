/* The EVP interface would load OpenSSL's configuration and providers, which takes milliseconds and can fail.
 */
#define OPENSSL_API_COMPAT 10101
#include "formats/sha256.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

typedef struct raw_digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} raw_digest;

static npuc_digest spell(raw_digest raw)
{
    npuc_digest digest;
    for (size_t i = 0; i < sizeof raw.bytes; i++)
        snprintf(digest.hex + 2 * i, 3, "%02x", raw.bytes[i]);
    return digest;
}

static raw_digest hash_joined(npuc_bytes first, npuc_bytes second)
{
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, first.data, first.size);
    SHA256_Update(&state, second.data, second.size);
    raw_digest raw;
    SHA256_Final(raw.bytes, &state);
    return raw;
}

npuc_digest npuc_sha256(npuc_bytes bytes)
{
    return spell(hash_joined(bytes, (npuc_bytes){0}));
}

static raw_digest hash_keyed(npuc_bytes key, uint8_t pad, npuc_bytes message)
{
    uint8_t block[SHA256_CBLOCK];
    memset(block, pad, sizeof block);
    for (size_t i = 0; i < key.size; i++)
        block[i] ^= key.data[i];
    return hash_joined((npuc_bytes){block, sizeof block}, message);
}

npuc_digest npuc_hmac_sha256(npuc_bytes key, npuc_bytes message)
{
    raw_digest shortened = hash_joined(key, (npuc_bytes){0});
    if (key.size > SHA256_CBLOCK)
        key = (npuc_bytes){shortened.bytes, sizeof shortened.bytes};
    raw_digest inner = hash_keyed(key, 0x36, message);
    return spell(hash_keyed(key, 0x5c, (npuc_bytes){inner.bytes, sizeof inner.bytes}));
}

npuc_digest npuc_sha256_parts(const npuc_bytes *parts, size_t part_count)
{
    SHA256_CTX state;
    SHA256_Init(&state);
    for (size_t i = 0; i < part_count; i++) {
        uint64_t size = parts[i].size;
        SHA256_Update(&state, &size, sizeof size);
        SHA256_Update(&state, parts[i].data, parts[i].size);
    }
    raw_digest raw;
    SHA256_Final(raw.bytes, &state);
    return spell(raw);
}
