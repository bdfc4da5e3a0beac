#define _DEFAULT_SOURCE /* MAP_ANONYMOUS */
#include "runtime/code.h"

#include <string.h>
#include <sys/mman.h>

#include "base/file.h"

npuc_status npuc_code_map(npuc_bytes image, npuc_bytes *out_code, npuc_error *err)
{
    if (image.size == 0) {
        *out_code = (npuc_bytes){0};
        return NPUC_OK;
    }
    char *pages = mmap(NULL, image.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return npuc_out_of_memory(err);
    memcpy(pages, image.data, image.size);
    __builtin___clear_cache(pages, pages + image.size);
    if (mprotect(pages, image.size, PROT_READ | PROT_EXEC) != 0) {
        npuc_fail_errno(err, "CPU code", "make it executable");
        munmap(pages, image.size);
        return npuc_error_hint(err,
                               "a security policy, such as SELinux's execmem, may forbid generated code");
    }
    *out_code = (npuc_bytes){(const uint8_t *)pages, image.size};
    return NPUC_OK;
}

void npuc_code_unmap(npuc_bytes code)
{
    if (code.size > 0)
        munmap((void *)code.data, code.size);
}
