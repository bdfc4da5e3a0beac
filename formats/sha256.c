/* The EVP interface would load OpenSSL's configuration and providers, which takes milliseconds and can fail.
 */
#define OPENSSL_API_COMPAT 10101
#include "formats/sha256.h"

#include <openssl/sha.h>
#include <stdio.h>

npuc_digest npuc_sha256_parts(const npuc_bytes *parts, size_t part_count)
{
    SHA256_CTX state;
    SHA256_Init(&state);
    for (size_t i = 0; i < part_count; i++) {
        uint64_t size = parts[i].size;
        SHA256_Update(&state, &size, sizeof size);
        SHA256_Update(&state, parts[i].data, parts[i].size);
    }
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    SHA256_Final(bytes, &state);

    npuc_digest digest;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digest.hex + 2 * i, 3, "%02x", bytes[i]);
    return digest;
}
