/* link_image OUTPUT FUNCTION OBJECT [LIBRARY...]: the code generator's linker alone. Prints the entry. */
#include <stdio.h>

/* NOLINTBEGIN(bugprone-suspicious-include): otherwise these are only in the program that links LLVM. */
#include "backend-cpu/codegen/link.c"
#include "backend-cpu/codegen/object.c"
#include "backend-cpu/codegen/relocate.c"
/* NOLINTEND(bugprone-suspicious-include) */
#include "base/file.h"

static npuc_status link_files(npuc_linker *linker, int argc, char **argv, npuc_error *err)
{
    npuc_file file;
    for (int i = 4; i < argc; i++) {
        NPUC_TRY(npuc_file_open(argv[i], &file, err));
        NPUC_TRY(npuc_link_library(linker, file.bytes, err));
    }
    uint32_t entry;
    NPUC_TRY(npuc_file_open(argv[3], &file, err));
    NPUC_TRY(npuc_link_function(linker, file.bytes, argv[2], &entry, err));
    printf("%u\n", entry);
    return npuc_file_write(argv[1], npuc_buffer_bytes(&linker->image), err);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    npuc_arena arena = {0};
    npuc_linker linker = {.arena = &arena};
    npuc_error err;
    npuc_status status = link_files(&linker, argc, argv, &err);
    if (status != NPUC_OK)
        fprintf(stderr, "%s\n", err.message);
    npuc_buffer_release(&linker.image);
    npuc_arena_release(&arena);
    return status != NPUC_OK;
}
