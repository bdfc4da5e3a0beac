#include "backend-cpu/codegen/library.h"

#include <string.h>

#include "base/status.h"

#define EMBEDDED(level, kind, name, path)                                                   \
    __asm__(".pushsection .rodata\n"                                                        \
            ".balign 16\n"                                                                  \
            "begin_" #level #kind #name ": .incbin \"" path "\"\n"                          \
            "end_" #level #kind #name ":\n"                                                 \
            ".popsection");                                                                 \
    __attribute__((visibility("hidden"))) extern const uint8_t begin_##level##kind##name[], \
        end_##level##kind##name[];
#include "embedded.inc"
#undef EMBEDDED

const npuc_library_file npuc_library[] = {
#define EMBEDDED(level, kind, name, path) \
    {NPUC_CPU_##level, NPUC_LIBRARY_##kind, #name, begin_##level##kind##name, end_##level##kind##name},
#include "embedded.inc"
};

const size_t npuc_library_count = NPUC_COUNT(npuc_library);

const npuc_library_file *npuc_library_kernel(npuc_cpu_level level, const char *name)
{
    for (size_t i = 0; i < npuc_library_count; i++) {
        const npuc_library_file *file = &npuc_library[i];
        if (file->level == level && file->kind != NPUC_LIBRARY_SUPPORT && strcmp(file->name, name) == 0)
            return file;
    }
    return NULL;
}
